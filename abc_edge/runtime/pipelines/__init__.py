"""The stages between an image and its words, for each model family."""
