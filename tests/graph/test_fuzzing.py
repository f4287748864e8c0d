"""Mutated model files with valid checksums: each is refused cleanly, or loads and runs."""

from collections import Counter

import numpy as np
import pytest

from abc_edge import ModelError, Spotter
from abc_edge.graph.serialization import resolve_model_path
from tests.support.environment import STORED
from tests.support.model_files import (
    BOUNDARY_VALUES,
    iterate_entries,
    read_header_and_tensors,
    write_with_valid_checksum,
)

MODELS = {"edge": resolve_model_path("edge-w4a4"), "abcnet": STORED / "model-3-abcnet.safetensors"}


def run_mutants(source, path, image, mutate, count):
    """Apply `mutate` with each seed, and assert that the mutants cover both outcomes."""
    outcomes = Counter()
    for seed in range(count):
        header, tensors = read_header_and_tensors(source)
        mutate(np.random.default_rng(seed), header, tensors)
        write_with_valid_checksum(path, header, tensors)
        try:
            spotter = Spotter(path, "native", threads=1, size=64)
        except ModelError as error:
            assert path.name in str(error), seed
            outcomes["refused"] += 1
            continue
        words = spotter(image)
        assert all(0 <= w.score <= 1 and np.isfinite(w.bezier).all() for w in words), seed
        outcomes["ran"] += 1
    assert min(outcomes["refused"], outcomes["ran"]) >= count // 20, outcomes


@pytest.mark.parametrize(("family", "count"), [("edge", 400), ("abcnet", 200)])
def test_mutated_headers_are_refused_or_run(family, count, sample, tmp_path):
    def mutate(rng, header, tensors):
        settings = [header[key] for key in ("detection", "reading", "maps")]
        entries = list(iterate_entries([header, header["recogniser"], settings][rng.integers(3)]))
        container, key = entries[rng.integers(len(entries))]
        values = [*BOUNDARY_VALUES, "detector.0.bias"]
        if rng.random() < 0.1:
            del container[key]
        else:
            container[key] = values[rng.integers(len(values))]

    run_mutants(MODELS[family], tmp_path / "mutant", sample[40:200, 100:520], mutate, count)


def test_mutated_tensors_are_refused_or_run(sample, tmp_path):
    def mutate(rng, header, tensors):
        name = rng.choice(sorted(tensors))
        old = tensors.pop(name)
        noise = np.frombuffer(rng.bytes(old.nbytes), old.dtype).reshape(old.shape)
        mutants = [noise, noise, old[:0], old[1:], old[None], old.astype(float), old.view(np.int8)]
        if rng.random() < 0.9:
            tensors[name] = mutants[rng.integers(len(mutants))]

    run_mutants(MODELS["edge"], tmp_path / "mutant", sample[40:200, 100:520], mutate, 150)
