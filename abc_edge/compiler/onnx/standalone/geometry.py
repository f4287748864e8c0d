"""The outline functions of `abc_edge.bezier` in ONNX. Outlines are (count, control points, 2)."""

import numpy as np

from abc_edge.bezier import sample_sides
from abc_edge.bezier.curves import compute_bernstein_basis
from abc_edge.compiler.onnx.builder import FLOAT, GraphBuilder

_DIMENSION_SAMPLE_COUNT = 7
# An overlap is the fraction of one outline's lattice points inside the other's parallelograms.
_LATTICE_POINT_COUNT, _PARALLELOGRAM_COUNT = 144, 6
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class OutlineBuilder:
    """Appends operators on outlines of one Bezier `order` to `graph`."""

    def __init__(self, graph: GraphBuilder, order: int) -> None:
        self.graph, self.order, self.point_count = graph, order, 2 * order + 2

    def add_norms(self, vectors: str, keepdims: int = 0) -> str:
        """Return the lengths of `vectors`, whose third axis is x and y."""
        op = self.graph.add_op
        return op("Sqrt", op("ReduceSum", op("Mul", vectors, vectors), [2], keepdims=keepdims))

    def add_dimensions(self, outlines: str) -> tuple[str, str]:
        """Return the length and the mean height of each outline."""
        op = self.graph.add_op
        top, bottom = sample_sides(np.eye(self.point_count), _DIMENSION_SAMPLE_COUNT)
        matrices = np.diff(top + bottom, axis=0) / 2, (top - bottom) / len(top)
        # The MatMul of ONNX Runtime 1.23 cannot broadcast a matrix over an empty batch.
        points = op("Unsqueeze", outlines, [1])
        vectors = (
            op("ReduceSum", op("Mul", points, x[..., None]), [2], keepdims=0) for x in matrices
        )
        lengths, heights = (op("ReduceSum", self.add_norms(x), [1], keepdims=0) for x in vectors)
        return lengths, heights

    def add_bounds(self, outlines: str) -> tuple[str, str]:
        """Return the corners (count, 2) of the control points' box, which contains the curves."""
        op = self.graph.add_op
        low, high = (op(f"Reduce{end}", outlines, axes=[1], keepdims=0) for end in ("Min", "Max"))
        return low, high

    def add_rotation(self, outlines: str) -> str:
        """Return the same shapes for upside-down text."""
        indices = np.roll(np.arange(self.point_count), self.order + 1)
        return self.graph.add_op("Gather", outlines, indices.tolist(), axis=1)

    def add_sections(self, outline: str, starts: str, stops: str) -> str:
        """Return the parts of one outline from each t of `starts` to that of `stops`."""
        op, powers = self.graph.add_op, np.arange(self.order + 1)
        knots = powers[:, None] / self.order
        basis = compute_bernstein_basis(self.order, knots[:, 0])
        first, span = (op("Unsqueeze", x, [1, 2]) for x in (starts, op("Sub", stops, starts)))
        monomials = op("Pow", op("Add", first, op("Mul", span, knots)), powers)
        section_basis = op("MatMul", monomials, np.linalg.solve(knots**powers, basis))
        transform = op("MatMul", np.linalg.inv(basis), section_basis)
        top, bottom = (
            op("MatMul", transform, op("Gather", outline, indices.tolist(), axis=1))
            for indices in (powers, self.point_count - 1 - powers)
        )
        return op("Concat", top, op("Gather", bottom, powers[::-1].tolist(), axis=1), axis=1)

    def add_clustering(
        self, outlines: str, threshold: float, seed_count: str, of_smaller: bool
    ) -> str:
        """Cluster `outlines` greedily, and return the index of each one's representative, or -1.

        Each of the first `seed_count` that is still unassigned takes all unassigned outlines
        whose overlap with it exceeds `threshold`. The overlap is the IoU, or with `of_smaller` the
        intersection over the smaller area. `NonMaxSuppression` takes only axis-aligned boxes.
        """
        graph, op = self.graph, self.graph.add_op
        areas, indices = op("Mul", *self.add_dimensions(outlines)), graph.add_indices(outlines)
        low, high = self.add_bounds(outlines)

        def assign_cluster(_: str, representatives: str, seed: str) -> list[str]:
            gaps = op(
                "Max",
                op("Sub", low, op("Gather", high, seed)),
                op("Sub", op("Gather", low, seed), high),
            )
            is_near = op("LessOrEqual", op("ReduceMax", gaps, axes=[1], keepdims=0), 0)
            is_neighbor = op("And", is_near, op("Less", representatives, [0]))
            neighbors = op("Compress", indices, op("Or", is_neighbor, op("Equal", indices, seed)))
            area, seed_area = (op("Gather", areas, index) for index in (neighbors, seed))
            coverage = self._add_coverage(*(op("Gather", outlines, i) for i in (neighbors, seed)))
            intersection = op("Mul", coverage, area)
            reference_area = (
                op("Min", area, seed_area)
                if of_smaller
                else op("Sub", op("Add", area, seed_area), intersection)
            )
            overlaps = op("Greater", intersection, op("Mul", reference_area, threshold))
            is_member = op("Or", overlaps, op("Equal", neighbors, seed))
            assignments = op("Where", is_member, seed, [-1])
            representatives = op("ScatterElements", representatives, neighbors, assignments)
            unassigned = op("Where", op("Less", representatives, [0]), indices, seed_count)
            seed = op("ReduceMin", unassigned)
            return [op("Less", seed, seed_count), representatives, seed]

        unassigned = op("Expand", [-1], op("Shape", indices))
        return graph.add_loop(op("Greater", seed_count, [0]), assign_cluster, unassigned, [0])[0]

    def _add_coverage(self, outlines: str, reference: str) -> str:
        """Return the fraction of each outline's area that is inside the one outline `reference`."""
        op, identity = self.graph.add_op, np.eye(self.point_count)
        top, bottom = (side[1::2] for side in sample_sides(identity, 2 * _LATTICE_POINT_COUNT + 1))
        across = np.arange(_LATTICE_POINT_COUNT)[:, None] * _GOLDEN_RATIO % 1
        points = op("MatMul", top + across * (bottom - top), outlines)

        top, bottom = sample_sides(identity, 2 * _PARALLELOGRAM_COUNT + 1)
        middle = (top + bottom) / 2
        centers, along_axes, across_axes = (
            op("MatMul", matrix, reference)
            for matrix in (middle[1::2], np.diff(middle[::2], axis=0), (bottom - top)[1::2])
        )
        distances = []
        for axes, other_axes in ((along_axes, across_axes), (across_axes, along_axes)):
            normals = op("MatMul", other_axes, np.array([[0, -1], [1, 0]]))
            offsets, extents = (
                op("ReduceSum", op("Mul", x, normals), [2], keepdims=0) for x in (centers, axes)
            )
            projections = op("MatMul", points, op("Transpose", normals, perm=[0, 2, 1]))
            distances.append(op("Abs", op("Div", op("Sub", projections, offsets), extents)))
        nearest = op("ReduceMin", op("Max", *distances), axes=[2], keepdims=0)
        is_inside = op("Cast", op("LessOrEqual", nearest, 0.5), to=FLOAT)
        return op("ReduceMean", is_inside, axes=[1], keepdims=0)
