"""Rebuilds the scorer that gives an opinion its aspect."""
