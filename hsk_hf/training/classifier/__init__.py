"""From a labelled file to a saved classifier. `recipe` calls the steps in their order."""

from hsk_hf.training.classifier.recipe import Recipe, train

__all__ = ["Recipe", "train"]
