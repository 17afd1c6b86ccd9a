"""The layers of the model: tensors in, tensors out."""
