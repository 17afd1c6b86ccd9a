"""The model in plain PyTorch, and in the folders beside it the weights that ship with it."""
