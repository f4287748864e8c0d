"""The pipeline of the `edge` family, one module per stage."""
