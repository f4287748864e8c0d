"""Accuracy metrics on labeled datasets. See docs/reference/evaluation.md."""
