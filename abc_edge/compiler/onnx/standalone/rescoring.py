"""The language model in ONNX. Unlike the package's beam search, it replaces at most one letter."""

import numpy as np

from abc_edge.compiler.onnx.builder import FLOAT, INT64, GraphBuilder
from abc_edge.graph import language_model as ngrams
from abc_edge.graph.language_model import LanguageModel

_BOUNDARY = ord(ngrams.BOUNDARY)
# These equal the constants of native/decoding/rescoring.cpp.
_MAX_PROBABILITY, _MIN_LOG_PRIOR = 0.95, -2
_MIN_LETTER_COUNT, _FIRST_CJK_CODE_POINT = 4, 0x3000
_MAX_FLOAT32_LOG_PRIOR = 80


def add_rescoring(
    graph: GraphBuilder,
    model: LanguageModel,
    alphabet: str,
    ids: str,
    class_scores: str,
    confidences: str,
) -> tuple[str, str]:
    """Return `ids` and `confidences` after the best substitution of a second-best letter.

    `ids` are (words, positions), and each row ends in -1. `class_scores` are the probabilities
    (words, positions, classes), and `confidences` are (words, 1).
    """
    op = graph.add_op

    def add_any(mask: str, min_count: int = 1) -> str:
        return op("GreaterOrEqual", op("ReduceSum", op("Cast", mask, to=FLOAT), [1]), min_count)

    class_symbols = [*(ord(model.to_symbol(c)) for c in alphabet), _BOUNDARY]
    symbols = op("Gather", class_symbols, ids)
    is_letter = op("Greater", symbols, [_BOUNDARY])
    is_digit = op("Greater", op("Gather", np.array([*map(str.isdigit, alphabet), 0]), ids), 0)
    is_word = op("And", add_any(is_letter, _MIN_LETTER_COUNT), op("Not", add_any(is_digit)))
    is_word = op("Or", is_word, add_any(op("Greater", symbols, [_FIRST_CJK_CODE_POINT])))
    is_uncertain = op("And", is_word, op("LessOrEqual", confidences, _MAX_PROBABILITY))
    is_variable = op("And", is_letter, is_uncertain)

    is_same = op("Equal", op("Unsqueeze", symbols, [2]), class_symbols)
    others = op("Where", is_same, 0, op("Mul", class_scores, np.array(class_symbols) != _BOUNDARY))
    other_ids = op("Where", is_variable, op("ArgMax", others, axis=2, keepdims=0), ids)
    best, second = (op("ReduceMax", x, axes=[2], keepdims=0) for x in (class_scores, others))
    positions = graph.add_range(op("Shape", ids, start=1))
    # The variant of the last position is the unchanged text.
    is_last = op("Cast", op("Equal", positions, op("ReduceMax", positions)), to=FLOAT)
    likelihoods = op("Where", is_variable, op("Div", second, op("Max", best, 1e-9)), is_last)
    variants = op(
        "Where",
        op("Equal", op("Unsqueeze", positions, [1]), positions),
        op("Unsqueeze", op("Gather", class_symbols, other_ids), [2]),
        op("Unsqueeze", symbols, [1]),
    )
    log_priors = _add_log_priors(graph, model, variants)
    priors = op("Exp", op("Clip", log_priors, _MIN_LOG_PRIOR, _MAX_FLOAT32_LOG_PRIOR))
    weights = op("Mul", likelihoods, priors)
    posteriors = op("Div", op("ReduceMax", weights, axes=[1]), op("ReduceSum", weights, [1]))
    masses = op("Min", op("Mul", confidences, op("ReduceSum", likelihoods, [1])), 1)
    is_replaced = op("Equal", positions, op("ArgMax", weights, axis=1))
    return op("Where", is_replaced, other_ids, ids), op("Mul", posteriors, masses)


def _add_log_priors(graph: GraphBuilder, model: LanguageModel, symbols: str) -> str:
    """Map int64 symbols (words, variants, positions) to the log prior of each variant."""
    op, slot_count = graph.add_op, len(model.table)
    checks, values = (graph.add_constant(column, "int8") for column in model.table.T)
    history = [symbols]
    for _ in range(ngrams.ORDER - 1):
        earlier = op("Slice", history[-1], [0], [-1], [2])
        history.append(
            op("Pad", earlier, [0, 0, 1, 0, 0, 0], graph.add_constant(_BOUNDARY, "int64"))
        )
    is_letter = [op("Greater", tensor, [_BOUNDARY]) for tensor in history]
    is_found, hashes, terms = op("Or", *is_letter[:2]), graph.add_constant(0, "int64"), []
    for index, tensor in enumerate(history):
        hashes = op("Add", op("Mul", hashes, [ngrams.HASH_MULTIPLIER]), tensor)
        hashes = op("Mod", hashes, [ngrams.HASH_MODULUS])
        slots = op("Mod", hashes, [slot_count])
        expected = op("Add", op("Mod", op("Div", hashes, [slot_count]), [ngrams.CHECK_COUNT]), [1])
        actual = op("Cast", op("Gather", checks, slots), to=INT64)
        is_found = op("And", is_found, op("Equal", actual, expected))
        terms.append(op("Where", is_found, op("Cast", op("Gather", values, slots), to=FLOAT), 0))
        if index:
            is_found = op("And", is_found, is_letter[index])
    return op("Mul", op("ReduceSum", op("Sum", *terms), [2], keepdims=0), ngrams.VALUE_SCALE)
