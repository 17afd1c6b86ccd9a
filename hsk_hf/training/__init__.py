"""The trainer, and the recipe that takes a labelled file to a saved model."""
