"""The tables and plots of the docs."""
