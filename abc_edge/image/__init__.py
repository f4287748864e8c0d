"""Image decoding, color conversion, resizing and device arrays."""
