"""Training of the `edge` recognizer."""
