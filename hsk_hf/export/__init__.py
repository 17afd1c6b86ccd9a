"""Export a classifier as a folder that runs on onnxruntime. It needs the `onnx` extra."""
