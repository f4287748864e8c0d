"""Video files, network streams and cameras."""
