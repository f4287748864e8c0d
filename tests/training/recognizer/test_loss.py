"""The CTC loss on incomplete labels, against the enumeration of all paths."""

from itertools import groupby, product

import numpy as np
import pytest
import torch

from abc_edge.training.data.conventions import LabelConventions
from abc_edge.training.recognizer.loss import RecognitionLoss
from abc_edge.training.recognizer.samples import Label

pytestmark = pytest.mark.unsanitized
ALPHABET, BLANK = "aAb- ", "_"


def enumerate_loss(probabilities, text, equivalents):
    total = 0
    for path in product(ALPHABET + BLANK, repeat=len(probabilities)):
        collapsed = "".join(c for c, _ in groupby(equivalents.get(c, c) for c in path))
        if collapsed.replace(BLANK, "") == "".join(equivalents.get(c, c) for c in text):
            indices = [(ALPHABET + BLANK).index(c) for c in path]
            total += probabilities[np.arange(len(path)), indices].prod()
    return -np.log(total)


def test_omitted_features_are_summed_out():
    cases = [
        (Label("Ab"), [{}]),
        (Label("Ab", LabelConventions(has_case=False)), [{"A": "a"}]),
        (Label("ab", LabelConventions(has_punctuation=False)), [{"-": BLANK}]),
        (Label("a-b", LabelConventions(has_punctuation=False)), [{}]),
        (Label("a b", LabelConventions(has_punctuation=False)), [{"-": BLANK}, {"-": " "}]),
        (Label("Ab", LabelConventions(False, False, False)), [{"A": "a", "-": BLANK, " ": BLANK}]),
    ]
    logits = torch.tensor(np.random.default_rng(0).normal(0, 2, (len(cases), 4, 6)))
    actual = RecognitionLoss(ALPHABET).compute_ctc_losses(logits, [label for label, _ in cases])
    expected = [
        min(enumerate_loss(probabilities, label.text, equivalents) for equivalents in alternatives)
        for probabilities, (label, alternatives) in zip(
            logits.softmax(2).numpy(), cases, strict=True
        )
    ]
    np.testing.assert_allclose(actual, expected, rtol=1e-6)


def test_gradient_of_pooled_classes_matches_finite_differences():
    labels = [Label("A b", LabelConventions(False, False, True)), Label("b")]
    logits = torch.tensor(np.random.default_rng(1).normal(0, 1, (2, 5, 6)), requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: RecognitionLoss(ALPHABET)(x, labels), logits)
