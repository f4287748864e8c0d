"""What a run trains: model settings, recipes, and the recipe that fine-tuning derives."""
