"""One module per command. They parse arguments and print results."""
