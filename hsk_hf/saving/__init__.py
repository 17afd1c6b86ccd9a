"""Models on disk: loading, ONNX, and writing that loses nothing."""
