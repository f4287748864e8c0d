"""Labeled datasets on disk: directory layouts, label formats and alphabets."""
