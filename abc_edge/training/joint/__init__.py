"""Joint end-to-end training of the paper's networks."""
