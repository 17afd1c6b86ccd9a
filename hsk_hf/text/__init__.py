"""From a user's text to eojeols and morphemes with offsets. Nothing here imports torch."""
