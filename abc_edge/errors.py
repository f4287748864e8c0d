"""The package's exceptions. Each message names the file or value and the cause."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from abc_edge.utils.redaction import redact_exception

_IMPORT_REMEDIES = {
    "libnvdla_compiler": "apt install nvidia-l4t-dla-compiler, "
    "and start a container with --runtime nvidia",
}


class AbcEdgeError(Exception):
    """Base class of every exception that this package raises deliberately.

    Credentials are redacted from the message, and from the exception being handled, which a
    traceback prints as the cause.
    """

    def __init__(self, *args: object) -> None:
        super().__init__(*args)
        redact_exception(self)
        redact_exception(sys.exc_info()[1])


class ImageError(AbcEdgeError, ValueError):
    """An image or a video frame cannot be read or written."""


class SourceError(AbcEdgeError, RuntimeError):
    """A video or a camera cannot be opened, or has failed."""


class SourceTimeoutError(SourceError):
    """A source delivered no frame for longer than the timeout."""


class ModelError(AbcEdgeError, ValueError):
    """A model or checkpoint is missing, damaged or from a newer release."""


class BackendError(AbcEdgeError, RuntimeError):
    """The requested backend or kernel cannot run on this machine."""


class MissingDependencyError(BackendError):
    """A backend or feature needs a package or a GPU that is not installed."""


class DataError(AbcEdgeError, ValueError):
    """A dataset, a word list or a recipe is invalid."""


class OptionError(AbcEdgeError, ValueError):
    """An option has an invalid value."""


@contextmanager
def require_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import in the block into an error that names `purpose` and the pip `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingDependencyError(
            f"{purpose} needs {error.name}: install the {extra} extra, "
            f"as in pip install '.[{extra}]'"
        ) from error
    except ImportError as error:
        # Such as a shared library that an installed package links to, and that is absent.
        remedies = [remedy for key, remedy in _IMPORT_REMEDIES.items() if key in str(error)]
        message = f"{purpose} needs a package that is installed but does not load: {error}"
        raise MissingDependencyError("; ".join([message, *remedies])) from error
