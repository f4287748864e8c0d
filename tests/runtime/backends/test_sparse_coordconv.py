import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from abc_edge import bezier_align_features
from abc_edge.bezier import fit_box
from abc_edge.graph import nodes
from abc_edge.graph.interpreter import evaluate_node, run_network
from abc_edge.runtime.backends.sparse_coordconv import apply_tower_near


@given(st.integers(0, 2**32))
def test_sparse_evaluation_gives_the_crops_of_the_dense_level(seed):
    rng = np.random.default_rng(seed)

    def sample_normal(*shape):
        return rng.standard_normal(shape, np.float32)

    level = sample_normal(*rng.integers(3, 70, 2), 3)
    layers = tuple(
        nodes.FloatConvolution("c", (i,), sample_normal(3, 3, 3, n), sample_normal(3), (1, 1), 1)
        for i, n in enumerate((5, 3))
    )
    outlines = rng.uniform(-8, 70, (4, 1, 2)) + fit_box(0, 0, 14, 4) + rng.normal(0, 2, (4, 8, 2))

    def run_tower(x):
        return run_network(layers, x)[-1]

    coordinates = evaluate_node(nodes.Coordinates("", (0,)), level)
    dense = level + run_tower(np.dstack([level, coordinates]))
    sparse = apply_tower_near(level, outlines, 2, run_tower)
    crops = (bezier_align_features(x, outlines, 8, 32, 1, 1) for x in (sparse, dense))
    np.testing.assert_allclose(*crops, atol=1e-4)
