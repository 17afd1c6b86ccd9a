"""Answers out, in each format."""
