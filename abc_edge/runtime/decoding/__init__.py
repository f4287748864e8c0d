"""Conversion of the recognizer's logits to text, with optional constraints."""
