"""Video and cameras: sources, tracking, the live view and the writer."""
