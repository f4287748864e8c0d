"""The checkpoint format, and the transfer of weights between checkpoints and networks."""
