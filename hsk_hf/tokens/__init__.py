"""From analysed text to the model's inputs: pieces, features and batches."""
