"""The pipeline of the `abcnet` family, one module per stage."""
