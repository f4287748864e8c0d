import numpy as np
import pytest
import torch
import torch.nn.functional as F

from abc_edge.synthesis.fonts import Font
from abc_edge.training.recognizer.class_embeddings import (
    BatchClassSelector,
    compute_glyph_embeddings,
)
from abc_edge.training.recognizer.loss import RecognitionLoss
from abc_edge.training.recognizer.samples import Label
from tests.support.class_embeddings import ALPHABET, DIRECT, EMBEDDED, EMBEDDING_SIZE

pytestmark = pytest.mark.unsanitized


def test_loss_and_gradients_match_ctc_over_all_classes():
    torch.manual_seed(0)
    texts, layer = ["中国人", "北1\ufffd京"], torch.nn.Linear(EMBEDDING_SIZE, len(EMBEDDED))
    outputs = torch.randn(2, 6, len(DIRECT) + 1 + EMBEDDING_SIZE, requires_grad=True)
    logits, alphabet = BatchClassSelector(ALPHABET, layer)(outputs, texts)
    actual = RecognitionLoss(alphabet).compute_ctc_losses(logits, list(map(Label, texts)))

    direct = outputs[..., : len(DIRECT) + 1].log_softmax(2)
    embedded = layer(outputs[..., len(DIRECT) + 1 :]).log_softmax(2) + direct[..., 2:3]
    dense = torch.cat([embedded, direct[..., :2], direct[..., 3:]], 2)
    targets = torch.tensor([(EMBEDDED + "a 1A").index(c) for c in "".join(texts)])
    expected = F.ctc_loss(
        dense.transpose(0, 1), targets, (6, 6), (3, 4), dense.shape[2] - 1, reduction="none"
    )
    assert "大" not in alphabet
    torch.testing.assert_close(actual, expected)
    inputs = outputs, layer.weight
    gradients = (torch.autograd.grad(losses.sum(), inputs) for losses in (actual, expected))
    torch.testing.assert_close(*gradients)


def test_logits_stay_normalized_at_the_steps_that_are_not_evaluated():
    layer = torch.nn.Linear(EMBEDDING_SIZE, len(EMBEDDED))
    outputs = torch.randn(3, 20, len(DIRECT) + 1 + EMBEDDING_SIZE)
    logits, _ = BatchClassSelector(ALPHABET, layer)(outputs, ["a", "中", ""])
    torch.testing.assert_close(logits.exp().sum(2), torch.ones(3, 20))


def test_similar_glyphs_start_with_similar_embeddings():
    characters = "EOXTFQKI\ufffd"
    embeddings = compute_glyph_embeddings(characters, [Font(None)], 16)
    similarities = embeddings @ embeddings.T - 100 * np.eye(len(characters))
    assert embeddings.shape == (9, 16) and np.isfinite(embeddings).all()
    assert [characters[index] for index in similarities[:2].argmax(1)] == ["F", "Q"]
