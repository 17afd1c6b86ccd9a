"""Phrase priors, and scores of phrases against a gold standard."""
