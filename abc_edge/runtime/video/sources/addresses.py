"""Source strings: their kind, their display name and their environment variables."""

import os
import re
import threading
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from abc_edge.errors import OptionError
from abc_edge.utils.redaction import redact_source

VIDEO_SUFFIXES = frozenset(
    {".3g2", ".3gp", ".asf", ".avi", ".f4v", ".flv", ".gif", ".ivf", ".m2ts", ".m4v", ".mkv"}
    | {".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"}
    # Streams without a container.
    | {".264", ".265", ".avc", ".h264", ".h265", ".hevc", ".m2v", ".mjpeg", ".mjpg", ".y4m"}
)

SourceKind = Literal["file", "network", "camera", "csi", "pipeline"]

# Only these are expanded, so that a source string cannot send any other variable to a server.
_VARIABLE_PREFIX = "ABC_EDGE_"
_VARIABLE = re.compile(
    r"""(?P<property>\s[\w-]+=)(?P<quote>["']?)\$\{(?P<in_property>\w+)\}(?P=quote)(?!\S)"""
    r"|\$\{(?P<in_url>\w+)\}"
)

# For each redacted name, the ordinal of each distinct source that has had it in this process.
_ordinals: dict[str, dict[str, int]] = {}
_ordinals_lock = threading.Lock()


def classify_source(source: str) -> SourceKind:
    """Return the kind of `source`. A string that matches no other kind is a file path."""
    if re.fullmatch(r"/dev/(video\d+|v4l/.+)", source):
        return "camera"
    if os.path.exists(source):
        return "file"
    text = source.strip()
    if scheme := re.match(r"([a-z][a-z0-9+.-]*)://", text, re.IGNORECASE):
        return "csi" if scheme[1].lower() == "csi" else "network"
    if re.fullmatch(r"[0-9]{1,3}", text):
        return "camera"
    return "pipeline" if re.match(r"\w+(src|bin3?)\b.*!", text, re.DOTALL) else "file"


def is_video(source: str) -> bool:
    """Return True if `source` is read as a stream, which includes a mistyped URL with secrets."""
    has_video_suffix = Path(source).suffix.lower() in VIDEO_SUFFIXES
    return has_video_suffix or classify_source(source) != "file" or redact_source(source) != source


def assign_display_name(source: str) -> str:
    """Return `source` redacted, with ` (2)`, ` (3)`, ... if another source has that name.

    The ordinal follows the order of first use in this process, so it reveals nothing of a secret.
    """
    name = redact_source(source)
    if name == source:
        return name
    with _ordinals_lock:
        ordinals = _ordinals.setdefault(name, {})
        ordinal = ordinals.setdefault(source, len(ordinals) + 1)
    return name if ordinal == 1 else f"{name} ({ordinal})"


def expand_variables(source: str, kind: SourceKind) -> str:
    """Replace each `${ABC_EDGE_NAME}` in a URL or a pipeline by that environment variable.

    A value is quoted if it is a whole pipeline property, and percent-encoded otherwise.
    Raises `OptionError` if a variable is not set or lacks the prefix.
    """
    return _VARIABLE.sub(_expand_variable, source) if kind in ("network", "pipeline") else source


def _expand_variable(match: re.Match[str]) -> str:
    if match["in_url"]:
        return quote(os.fsencode(_get_variable(match["in_url"])), safe="")
    escaped = re.sub(r'["\\]', r"\\\g<0>", _get_variable(match["in_property"]))
    return f'{match["property"]}"{escaped}"'


def _get_variable(name: str) -> str:
    if not name.startswith(_VARIABLE_PREFIX):
        raise OptionError(
            f"a variable in a source must start with {_VARIABLE_PREFIX}, got ${{{name}}}"
        )
    if name not in os.environ:
        raise OptionError(f"the source uses the environment variable {name}, which is not set")
    return os.environ[name]
