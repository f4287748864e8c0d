"""What all tasks share: the loop, optimizers, distributed training and the run directory."""
