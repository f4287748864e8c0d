"""Translation of a graph to native instructions or to ONNX."""
