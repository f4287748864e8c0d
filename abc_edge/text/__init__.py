"""Character sets and bidirectional order."""
