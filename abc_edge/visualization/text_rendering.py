"""Rendering of label text in any script, with a system font that covers its characters."""

import logging
import os
import shutil
import subprocess
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from abc_edge.errors import OptionError

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


@lru_cache(maxsize=512)
def render_text(text: str, size: int, font_path: str | None) -> np.ndarray:
    """Return a padded uint8 coverage mask (height, width) of `text` at `size` pixels.

    Pillow shapes the text if it has libraqm.
    """
    font_path = font_path or (None if text.isascii() else _find_font(frozenset(text)))
    font, text, padding = _load_font(font_path, size), text.replace("\n", " "), max(size // 6, 2)
    left, top, right, bottom = map(round, font.getbbox(text))
    _, cap_top, _, baseline = map(round, font.getbbox("H"))
    top, bottom = min(top, cap_top), max(bottom, baseline)
    mask = Image.new("L", (right - left + 2 * padding, bottom - top + 2 * padding))
    ImageDraw.Draw(mask).text((padding - left, padding - top), text, 255, font)
    return np.asarray(mask)


@lru_cache(maxsize=64)
def _load_font(path: str | None, size: int) -> Font:
    try:
        return ImageFont.truetype(path, size) if path else ImageFont.load_default(size)
    except OSError as error:
        raise OptionError(f"{path}: not a usable font ({error})") from error


@lru_cache(maxsize=1024)
def _find_font(characters: frozenset[str]) -> str | None:
    """Return the path of fontconfig's best match for `characters`, or None without fontconfig."""
    pattern = f"sans:scalable=true:charset={' '.join(f'{ord(c):x}' for c in characters)}"
    if shutil.which("fc-match"):
        process = subprocess.run(["fc-match", "--format=%{file}", pattern], capture_output=True)
        if process.stdout:
            return os.fsdecode(process.stdout)
    _warn_missing_font_once()
    return None


@lru_cache
def _warn_missing_font_once() -> None:
    logging.getLogger("abc_edge").warning(
        "to draw text beyond ASCII, apt install fontconfig and a font such as fonts-noto"
    )
