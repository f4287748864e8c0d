"""Generates labeled images for `camera_text`, from validation photos and held-out fonts."""

import string
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from abc_edge.datasets.annotations import AnnotatedImage, Annotation, make_annotation
from abc_edge.image.io import read_image
from abc_edge.synthesis import scenes
from abc_edge.synthesis.backgrounds import BackgroundSource
from abc_edge.synthesis.fonts import load_fonts

Sample = tuple[np.ndarray, list[Annotation]]
"""A uint8 BGR image and its annotations."""

_MIN_CROP_SIDE = 160
# As in vehicle identification numbers, which exclude the letters that resemble digits.
_SERIAL_CHARACTERS = "ABCDEFGHJKLMNPRSTUVWXYZ" + string.digits


def decode_samples(dataset: Iterable[AnnotatedImage]) -> list[Sample]:
    return [(read_image(sample.image_path), sample.annotations) for sample in dataset]


def rotate_sample(image: np.ndarray, annotations: list[Annotation], quarter_turns: int) -> Sample:
    """Rotate counterclockwise by `quarter_turns` times 90 degrees."""
    for _ in range(quarter_turns):
        width = image.shape[1]
        annotations = [
            Annotation(annotation.area_polygon[:, ::-1] * (1, -1) + (0, width), annotation.text)
            for annotation in annotations
        ]
        image = np.rot90(image)
    return np.ascontiguousarray(image), annotations


def simulate_low_light(image: np.ndarray, annotations: list[Annotation]) -> Sample:
    """Scale the pixel values by 0.2 and add Gaussian noise."""
    noise = np.random.default_rng(0).standard_normal(image.shape, np.float32)
    return cv2.addWeighted(image, 0.2, noise, 4, 4, dtype=cv2.CV_8U), annotations


def crop_largest_word(image: np.ndarray, annotations: list[Annotation]) -> Sample | None:
    """Return a crop that the largest word of 3 or more characters fills, or None."""
    candidates = [annotation for annotation in annotations if len(annotation.text or "") > 2]
    if not candidates:
        return None
    largest = max(candidates, key=lambda word: np.ptp(word.area_polygon, axis=0).prod())
    margin = 0.15 * np.ptp(largest.area_polygon, axis=0).min()
    box = np.maximum(largest.box + margin * np.array([-1, -1, 1, 1]), 0).astype(int)
    translated = [
        Annotation(word.area_polygon - box[:2], word.text if word is largest else None)
        for word in annotations
    ]
    return image[box[1] : box[3], box[0] : box[2]], translated


def crop_backgrounds(samples: Iterable[Sample]) -> Iterator[np.ndarray]:
    """Yield, per image, the largest of 60 random crops that is 8 pixels from every annotation."""
    random = Random(0)
    for image, annotations in samples:
        image_size, crops = np.array(image.shape[1::-1]), []
        boxes = [annotation.box for annotation in annotations]
        for _ in range(60):
            size = (image_size * (random.uniform(0.2, 0.7), random.uniform(0.2, 0.7))).astype(int)
            low = np.array([random.randint(0, max_offset) for max_offset in image_size - size])
            high = low + size
            is_disjoint = ((box[2:] + 8 < low).any() or (box[:2] - 8 > high).any() for box in boxes)
            if size.min() >= _MIN_CROP_SIDE and all(is_disjoint):
                crops.append(image[low[1] : high[1], low[0] : high[0]])
        if crops:
            yield max(crops, key=np.size).copy()


def _generate_code(random: Random) -> str:
    def sample_string(characters: str, min_length: int, max_length: int) -> str:
        return "".join(random.choices(characters, k=random.randint(min_length, max_length)))

    amount = 10 ** random.uniform(0, 3.5)
    day, month, year = random.randint(1, 28), random.randint(1, 12), random.randint(1990, 2035)
    letters = sample_string(string.ascii_uppercase, 2, 3)
    digits = sample_string(string.digits, 4, 7)
    prices = (f"${amount:,.2f}", f"{amount:.2f}", f"${amount:.0f}")
    dates = (f"{year}-{month:02}-{day:02}", f"{day}/{month}/{year}", f"{day:02}.{month:02}.{year}")
    serials = (f"{letters}-{digits}", f"SN{digits}", sample_string(_SERIAL_CHARACTERS, 6, 10))
    return random.choice(prices + dates + serials)


def render_codes(
    font_directory: Path, background_images: Sequence[np.ndarray], count: int
) -> list[Sample]:
    """Return `count` scenes of prices, dates and serial numbers, as `abc-edge synth` renders."""
    random, style = Random(1), scenes.SceneConfig()
    with TemporaryDirectory() as directory:
        for index, image in enumerate(background_images):
            cv2.imwrite(f"{directory}/{index}.bmp", image)
        codes = [_generate_code(random) for _ in range(50 * count)]
        backgrounds = BackgroundSource(Path(directory), style.size)
        fonts = load_fonts(font_directory, scenes.CAP_HEIGHT)
        generator = scenes.SceneRenderer(fonts, codes, backgrounds, style)
        return [generator.render_scene(random) for _ in range(count)]


def render_pages(font_directory: Path, words: Sequence[str], count: int) -> Iterator[Sample]:
    """Yield printed pages of 1200x1600 pixels, with 25 to 50 lines."""
    random, font_paths = Random(0), sorted(font_directory.iterdir())
    for _ in range(count):
        line_height = 1500 // random.randint(25, 50)
        font = ImageFont.truetype(random.choice(font_paths), line_height / 1.3)
        page, annotations = Image.new("L", (1200, 1600), 215), []
        draw = ImageDraw.Draw(page)
        for y in range(50, 1550 - line_height, line_height):
            x = 60.0
            while (box := draw.textbbox((x, y), word := random.choice(words), font))[2] < 1140:
                draw.text((x, y), word, 50, font)
                annotations.append(make_annotation(box, word))
                x += font.getlength(word + " ")
        yield _add_blur_and_noise(page), annotations


def render_vertical_words(
    font_directory: Path, words: Sequence[str], count: int
) -> Iterator[Sample]:
    """Yield images of one word each, with its upright letters in a column."""
    random, font_paths = Random(0), sorted(font_directory.iterdir())
    for word in random.sample([word.upper() for word in words if 4 <= len(word) <= 8], count):
        yield _render_column(word, random.randint(22, 48), font_paths, random)


def render_single_characters(font_directory: Path, count: int) -> Iterator[Sample]:
    """Yield images of one digit or capital letter each."""
    random, font_paths = Random(0), sorted(font_directory.iterdir())
    for character in random.choices(_SERIAL_CHARACTERS + string.digits, k=count):
        yield _render_column(character, round(20 * 6 ** random.random()), font_paths, random)


def _render_column(word: str, font_size: int, font_paths: Sequence[Path], random: Random) -> Sample:
    font = ImageFont.truetype(random.choice(font_paths), font_size)
    background = random.choice((40, 220))
    image = Image.new("L", (640, 480), background)
    draw, boxes = ImageDraw.Draw(image), []
    for index, letter in enumerate(word):
        center = (300, 60 + index * font_size)
        draw.text(center, letter, 255 - background, font, "mm")
        boxes.append(draw.textbbox(center, letter, font, "mm"))
    box = *np.min(boxes, 0)[:2], *np.max(boxes, 0)[2:]
    return _add_blur_and_noise(image), [make_annotation(box, word)]


def _add_blur_and_noise(gray: Image.Image) -> np.ndarray:
    blurred = cv2.GaussianBlur(np.array(gray), (0, 0), 0.8)
    noise = np.asarray(np.random.default_rng(0).standard_normal(blurred.shape, np.float32))
    noisy = cv2.addWeighted(blurred, 1, noise, 4, 0, dtype=cv2.CV_8U)
    return cv2.cvtColor(noisy, cv2.COLOR_GRAY2BGR)
