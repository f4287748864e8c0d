"""The spacing stage. The detector sees where a word ends, even if the gap after it is narrow."""

from dataclasses import replace

from abc_edge import _native
from abc_edge.runtime.pipelines.edge.recognition import LineLogits

# In line heights from a boundary: the range of its neighboring characters, and within it that of
# its space.
_WINDOW_OFFSETS = (-1.2, -0.35, 0.35, 1.2)
# A boundary whose score exceeds that of all contradicting members by this much has the full bias.
_FULL_SCORE_MARGIN = 0.6


def favor_spaces(read: LineLogits, alphabet: str, bias: float) -> LineLogits:
    """Add up to `bias` to the logit of a space where one detection ends and the next begins.

    This applies only between letters, since the detector also breaks at the marks of a number.
    """
    space, blank = alphabet.find(" "), len(alphabet)
    if len(read.lines.members) == len(read.lines) or space < 0 or not bias:
        return read
    biased = list(read.logits)
    boundaries = _native.find_boundaries(read.lines.to_arrays(read.relative_heights))
    for line, parameter, score_margin in boundaries:
        logits, height = read.logits[line], read.relative_heights[line]
        start, first, last, stop = (
            max(round(read.to_step(line, parameter + offset * height)), 0)
            for offset in _WINDOW_OFFSETS
        )
        path = logits[start:stop, : blank + 1].argmax(1).tolist()
        steps = [step for step, c in enumerate(path, start) if c == blank and first <= step < last]
        if not steps or space in path[first - start : last - start]:
            continue
        step = steps[int((logits[:, space] - logits[:, blank])[steps].argmax())]
        sides = reversed(path[: step - start]), path[step - start :]
        neighbors = (next((alphabet[c] for c in side if c != blank), "") for side in sides)
        if all(character.isalpha() or character == "&" for character in neighbors):
            if biased[line] is logits:
                biased[line] = logits.copy()
            biased_logit = logits[step, space] + min(score_margin / _FULL_SCORE_MARGIN, 1) * bias
            biased[line][step, space] = max(biased[line][step, space], biased_logit)
    return replace(read, logits=biased)
