"""The model representation that all backends read, its file format and its reference semantics."""
