"""Views and exports of predictions, and the model card."""
