"""Conversion of the caller's images to the arrays that a pipeline takes."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import cast

import numpy as np

from abc_edge.errors import ImageError
from abc_edge.image.color import ImageLike, is_path_or_bytes, to_bgr
from abc_edge.image.device_array import Array, CudaArray, is_cuda_array, wrap_cuda_array
from abc_edge.utils.prefetching import prefetch_results

InputImage = ImageLike | CudaArray
MAX_DECODING_THREADS = 4
# A batch ends once it reaches either limit, which bounds the memory of a long list of files.
_BATCH_IMAGE_COUNT, _BATCH_PIXEL_COUNT = 16, 10_000_000


def convert_image(image: InputImage, color: str) -> Array:
    """Return `image` as uint8 BGR (height, width, 3), or wrap it if it is a CUDA array."""
    if is_cuda_array(image):
        return wrap_cuda_array(image, color)
    return to_bgr(cast(ImageLike, image), color)


def generate_batches(
    images: Iterable[InputImage], color: str, thread_count: int
) -> Iterator[list[Array]]:
    """Yield the converted `images` in order. Up to `thread_count` threads decode files ahead.

    Raises ImageError, naming the index of the image.
    """
    if not isinstance(images, Iterable) or _is_single_image(images):
        raise ImageError(f"expected a list of images, got one {type(images).__name__}")
    tasks = (_create_task(image, color, index) for index, image in enumerate(images))
    batch: list[Array] = []
    for array in prefetch_results(tasks, min(thread_count, MAX_DECODING_THREADS)):
        batch.append(array)
        pixel_count = sum(item.shape[0] * item.shape[1] for item in batch)
        if len(batch) == _BATCH_IMAGE_COUNT or pixel_count >= _BATCH_PIXEL_COUNT:
            yield batch
            batch = []
    if batch:
        yield batch


def _is_single_image(images: object) -> bool:
    if isinstance(images, np.ndarray) and images.dtype == np.uint8:
        return images.ndim < 3 or (images.ndim == 3 and images.shape[2] <= 4)
    return is_path_or_bytes(images) or hasattr(images, "read")


def _create_task(image: InputImage, color: str, index: int) -> Callable[[], Array]:
    """Defer the decoding of a path or bytes. A file object or a PIL image is not thread-safe."""
    if is_path_or_bytes(image):
        return partial(_convert_indexed_image, image, color, index)
    array = _convert_indexed_image(image, color, index)
    return lambda: array


def _convert_indexed_image(image: InputImage, color: str, index: int) -> Array:
    try:
        return convert_image(image, color)
    except ImageError as error:
        raise ImageError(f"images[{index}]: {error}") from error
