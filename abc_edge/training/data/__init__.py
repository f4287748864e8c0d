"""The labeled images of a run."""
