"""Fixed thresholds of the `edge` family, which its pipeline and its standalone ONNX graph share."""

MAX_REDUCED_SIZE = 1280
"""The long side, in pixels, up to which `max_reduction` enlarges the first pyramid level."""
MIN_TEXT_HEIGHT = 4
"""In image pixels. A lower outline cannot contain a legible character."""
MIN_LEGIBLE_HEIGHT = 6
"""In image pixels. The recognizer cannot read lower words, however accurate their outlines are."""
MAX_REFINED_HEIGHT = 1.5
"""Relative to `small_text_height`. For higher words, the first pass has the better outline."""
MIN_FLIPPED_LENGTH = 3
"""One or two characters are often legible both ways up, and most text is upright."""
UNKNOWN_SCORE_FACTOR = 0.1
"""A word with a character outside the alphabet is never right. A low threshold still shows it."""
