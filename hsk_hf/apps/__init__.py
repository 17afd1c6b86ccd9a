"""What an analyst does around a model: check the data, choose rows, and sum up."""
