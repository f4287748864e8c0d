"""Bezier geometry.

An outline of order n is an array (2n + 2, 2) of control points (x, y): along the top edge in
reading direction, then back along the bottom edge. Pixel i covers the coordinates [i, i + 1).
"""

from abc_edge.bezier.curves import (
    add_margins,
    change_order,
    compute_bernstein_basis,
    compute_dimensions,
    rotate_180,
    sample_sides,
    to_polygon,
)
from abc_edge.bezier.fit import fit_box, fit_polygon, fit_sides

__all__ = [
    "add_margins",
    "change_order",
    "compute_bernstein_basis",
    "compute_dimensions",
    "fit_box",
    "fit_polygon",
    "fit_sides",
    "rotate_180",
    "sample_sides",
    "to_polygon",
]
