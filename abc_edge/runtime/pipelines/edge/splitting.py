"""The splitting stage: the logits of lines, to words with outlines of their own."""

from dataclasses import dataclass

from abc_edge import _native
from abc_edge.runtime.decoding.decoder import Decoder, Transcription
from abc_edge.runtime.pipelines.edge.recognition import LineLogits
from abc_edge.runtime.pipelines.records import Detections, Transcriptions

# A character lies at the center of its time step.
_STEP_OFFSET = 0.5


@dataclass(frozen=True, eq=False)
class LineWords:
    """The words of several lines, in reading direction. An unreadable line has one empty word."""

    transcriptions: Transcriptions
    line_indices: list[int]
    """The line of each word, ascending."""


def split_lines(read: LineLogits, decoder: Decoder, at_spaces: bool) -> LineWords:
    """Decode the words of each line. Without `at_spaces`, a line is one word.

    A word takes the outline of the member that has its extent, or else its section of the line.
    """
    items, line_indices, positions = [], [], []
    for line, logits in enumerate(read.logits):
        words = decoder.decode_words(logits, at_spaces) or [
            (Transcription("", 0, (), logits), 0, 0)
        ]
        items += [item for item, _, _ in words]
        line_indices += [line] * len(words)
        positions.append(
            [
                (
                    read.to_parameter(line, first_step + _STEP_OFFSET),
                    read.to_parameter(line, last_step + _STEP_OFFSET),
                    len(item.text),
                )
                for item, first_step, last_step in words
            ]
        )
    outlines, scores = _native.locate_words(read.lines.to_arrays(read.relative_heights), positions)
    return LineWords(Transcriptions(Detections(outlines, scores), items), line_indices)
