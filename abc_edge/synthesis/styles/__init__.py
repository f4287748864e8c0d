"""The registry of styles. A style is one module with a `render_patch` function."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from abc_edge.errors import DataError
from abc_edge.synthesis.patches import Patch
from abc_edge.synthesis.resources import StyleResources
from abc_edge.synthesis.styles import (
    cjk,
    color_contrast,
    container,
    dot_matrix,
    form,
    page,
    plate,
    receipt,
    segment_display,
    sign,
)


@dataclass(frozen=True)
class Style:
    render_patch: Callable[[StyleResources, Random], Patch]
    weight: float
    """The default relative frequency among line crops."""
    crop_count: int
    """The maximum number of line crops from one patch."""
    min_line_height: float
    """The smallest height in pixels at which a line is still legible."""
    is_flexible: bool = False
    """Whether the text may be curved."""
    max_line_height: float = 36
    """The largest height of a line crop, in pixels. Cameras see plates from a distance."""


STYLES = {
    "sign": Style(sign.render_patch, 40, 4, 10, is_flexible=True),
    "plate": Style(plate.render_patch, 12, 3, 8.5, max_line_height=24),
    "segment-display": Style(segment_display.render_patch, 10, 3, 23),
    "dot-matrix": Style(dot_matrix.render_patch, 5, 3, 14, is_flexible=True),
    "receipt": Style(receipt.render_patch, 13, 20, 12),
    "page": Style(page.render_patch, 8, 12, 12),
    "form": Style(form.render_patch, 7, 16, 12),
    "container": Style(container.render_patch, 2, 3, 11),
    "color-contrast": Style(color_contrast.render_patch, 3, 3, 20, is_flexible=True),
    "cjk": Style(cjk.render_patch, 0, 2, 16, is_flexible=True, max_line_height=44),
}
DEFAULT_STYLE_WEIGHTS = {name: style.weight for name, style in STYLES.items() if style.weight}


def get_style(name: str) -> Style:
    """Return the style called `name`. Raise DataError if there is none."""
    if name not in STYLES:
        raise DataError(f"unknown style {name!r}: expected one of {', '.join(STYLES)}")
    return STYLES[name]
