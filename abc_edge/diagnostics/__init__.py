"""`abc-edge check`: the checks of one machine, and their report."""
