"""The GStreamer element `abcedge`, and its installation."""
