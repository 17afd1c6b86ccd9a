"""Commands that are no part of the package. Run those in folders with `python -m`."""
