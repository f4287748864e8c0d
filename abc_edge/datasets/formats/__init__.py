"""One module per label format, and their registry. See docs/internals/label-formats.md."""
