"""Drawing of outlines and text onto images."""
