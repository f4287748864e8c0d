"""Greedy CTC decoding in ONNX: the logits of one crop, to words with their probabilities."""

from typing import NamedTuple

import numpy as np

from abc_edge.compiler.onnx.builder import FLOAT, INT64, GraphBuilder
from abc_edge.compiler.onnx.standalone.rescoring import add_rescoring
from abc_edge.graph.class_embeddings import ClassEmbeddings
from abc_edge.graph.language_model import LanguageModel
from abc_edge.text.charsets import UNKNOWN_CHARACTER, split_alphabet

# Selects the case of a letter, and is too small to select another letter.
_CASE_WEIGHT = 1e-2


class DecodedWords(NamedTuple):
    """The names of tensors with one row per word. A word may be empty."""

    character_ids: str
    """int64 (words, longest + 1), padded with -1."""
    lengths: str
    confidences: str
    """The probability of each text, summed over its alignments."""
    step_masks: str
    """bool (words, steps): the steps of each word, from the space before it."""
    character_masks: str
    """float32 (words, steps): 1 at the first step of each character."""


def add_embedded_classes(
    graph: GraphBuilder, outputs: str, alphabet: str, embeddings: ClassEmbeddings
) -> str:
    """Return the logits (steps, classes) of the outputs of a recognizer with `embeddings`."""
    op, (direct, embedded) = graph.add_op, split_alphabet(alphabet)
    blank = len(direct)
    queries = op("Slice", outputs, [blank + 1], [blank + 1 + embeddings.size], [1])
    scores = op("Add", op("MatMul", queries, embeddings.matrix), embeddings.biases)
    gate = op("Gather", outputs, [direct.index(UNKNOWN_CHARACTER)], axis=1)
    logits = op("Concat", op("Add", op("LogSoftmax", scores, axis=1), gate), outputs, axis=1)
    # `find` prefers the embedded unknown class to the gate.
    columns = [*map((embedded + direct).find, alphabet), len(embedded) + blank]
    return op("Gather", logits, columns, axis=1)


def add_decoding(
    graph: GraphBuilder,
    logits: str,
    alphabet: str,
    splits_words: bool,
    language_model: LanguageModel | None = None,
) -> DecodedWords:
    """Decode `logits` (steps, classes). The two cases of a letter pool their probability."""
    op, blank, other_cases = graph.add_op, len(alphabet), _find_other_cases(alphabet)
    classes = np.arange(blank + 1)
    letters = graph.add_constant(np.minimum(classes, other_cases), "int64")
    probabilities = op("Softmax", logits, axis=1)
    other_probabilities = op("Gather", probabilities, other_cases.tolist(), axis=1)
    pooled = op("Add", probabilities, op("Mul", other_probabilities, other_cases != classes))

    path = op("Gather", letters, op("ArgMax", pooled, axis=1, keepdims=0))
    is_change = op(
        "Not", op("Equal", path, op("Concat", [-1], op("Slice", path, [0], [-1]), axis=0))
    )
    is_space = op("Equal", path, [alphabet.find(" ") if splits_words else -1])
    is_character = op("Not", op("Or", is_space, op("Equal", path, [blank])))
    word_starts = op("Cast", op("And", is_space, is_change), to=INT64)
    word_indices = op("CumSum", word_starts, graph.add_constant(0, "int64"))
    words = graph.add_range(op("Add", op("ReduceMax", word_indices), [1]))
    step_masks = op("Equal", op("Unsqueeze", words, [1]), word_indices)
    is_in_character = op("And", step_masks, is_character)
    character_masks = op("Cast", op("And", is_in_character, is_change), to=FLOAT)
    lengths = op("ReduceSum", character_masks, [1])

    # Element (word, i, step) is 1 if the step belongs to the word's character i.
    positions = graph.add_range(op("Add", op("ReduceMax", lengths), 1), "float32")
    counts = op("CumSum", character_masks, graph.add_constant(1, "int64"))
    step_positions = op("Unsqueeze", op("Where", is_in_character, op("Sub", counts, 1), -1), [1])
    runs = op("Cast", op("Equal", step_positions, op("Unsqueeze", positions, [1])), to=FLOAT)
    class_scores = op("MatMul", runs, op("Add", pooled, op("Mul", probabilities, _CASE_WEIGHT)))
    ids = op("ArgMax", class_scores, axis=2, keepdims=0)

    is_own_step = op("Transpose", op("And", step_masks, op("Not", is_space)))
    is_own_step = op("Unsqueeze", is_own_step, [2])
    forward_sums = _add_forward_algorithm(
        graph,
        op("Gather", letters, ids),
        op("Where", is_own_step, op("Gather", pooled, ids, axis=1), 0),
        op("Where", is_own_step, op("Gather", pooled, [[blank]], axis=1), 1),
    )
    confidences = op("GatherElements", forward_sums, op("Cast", lengths, to=INT64), axis=1)
    ids = op("Where", op("Less", positions, lengths), ids, [-1])
    if language_model:
        ids, confidences = add_rescoring(
            graph, language_model, alphabet, ids, class_scores, confidences
        )
    return DecodedWords(
        ids,
        op("Squeeze", lengths, [1]),
        op("Squeeze", confidences, [1]),
        step_masks,
        character_masks,
    )


def _find_other_cases(alphabet: str) -> np.ndarray:
    """Return the class of each class's other case, or the class itself."""
    ids = {character: index for index, character in enumerate(alphabet)}
    other_cases = np.arange(len(alphabet) + 1)
    for character, index in ids.items():
        lower = ids.get(character.lower(), index)
        if other_cases[lower] == lower and other_cases[index] == index:
            other_cases[[index, lower]] = lower, index
    return other_cases


def _add_forward_algorithm(
    graph: GraphBuilder, labels: str, label_probabilities: str, blank_probabilities: str
) -> str:
    """Return, at (word, n), the probability that the steps spell the word's first n `labels`.

    The probabilities are (steps, words, labels) and (steps, words, 1).
    """
    op = graph.add_op

    def shift_right(rows: str) -> str:
        return op("Pad", op("Slice", rows, [0], [-1], [1]), [0, 1, 0, 0])

    may_skip_blank = op("Cast", op("Not", op("Equal", labels, shift_right(labels))), to=FLOAT)
    last_step = op("Sub", op("Shape", label_probabilities, end=1), [1])

    def advance_step(step: str, in_label: str, before_label: str) -> list[str]:
        in_previous = shift_right(in_label)
        entering = op("Add", before_label, op("Mul", in_previous, may_skip_blank))
        return [
            op("Less", step, last_step),
            op("Mul", op("Add", in_label, entering), op("Gather", label_probabilities, step)),
            op(
                "Mul", op("Add", before_label, in_previous), op("Gather", blank_probabilities, step)
            ),
        ]

    zeros = op("ConstantOfShape", op("Shape", labels))
    start = op("Sub", 1, shift_right(op("Add", zeros, 1)))
    in_label, before_label = graph.add_loop(
        graph.add_constant([True], "bool"), advance_step, zeros, start
    )
    return op("Add", before_label, shift_right(in_label))
