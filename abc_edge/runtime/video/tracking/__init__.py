"""Tracking of words between frames."""
