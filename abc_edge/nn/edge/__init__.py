"""The detector and the recognizer of the `edge` family."""
