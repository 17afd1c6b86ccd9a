"""Rebuild what ships in the package: weights, and the analysers' jar."""
