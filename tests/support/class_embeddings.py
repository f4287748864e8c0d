"""A small alphabet with class embeddings, and its definition as dense logits."""

import numpy as np

from abc_edge.graph.class_embeddings import ClassEmbeddings

ALPHABET = "中a国 \ufffd1人A北京大学银行"
DIRECT, EMBEDDED = "a \ufffd1A", "中国人北京大学银行\ufffd"
EMBEDDING_SIZE = 16


def make_embeddings(rng):
    weights = np.linalg.qr(rng.normal(size=(EMBEDDING_SIZE, len(EMBEDDED))))[0].T
    biases = rng.normal(0, 0.3, len(EMBEDDED))
    return ClassEmbeddings.quantize(weights.astype(np.float32), biases.astype(np.float32))


def make_outputs(path, embeddings, rng, margin=9):
    """Return a recognizer's noisy outputs for one character per step. "_" is the blank."""
    outputs = rng.normal(0, 0.5, (len(path), len(DIRECT) + 1 + EMBEDDING_SIZE))
    for row, character in zip(outputs, path, strict=True):
        if character in EMBEDDED:
            row[len(DIRECT) + 1 :] += margin * embeddings.matrix[:, EMBEDDED.index(character)]
        row[(DIRECT + "_").index("\ufffd" if character in EMBEDDED else character)] += margin
    return outputs.astype(np.float32)


def compute_dense_logits(outputs, embeddings):
    """Return the log probabilities of `ALPHABET` and the blank."""
    rows = []
    for row in outputs.astype(np.float64):
        direct = np.exp(row[: len(DIRECT) + 1])
        scores = embeddings.scales * (embeddings.weights @ row[len(DIRECT) + 1 :])
        embedded = np.exp(scores + embeddings.biases)
        probabilities = dict(zip(DIRECT + "_", direct / direct.sum(), strict=True))
        embedded *= probabilities["\ufffd"] / embedded.sum()
        probabilities |= dict(zip(EMBEDDED, embedded, strict=True))
        rows.append([probabilities[character] for character in ALPHABET + "_"])
    return np.log(rows).astype(np.float32)
