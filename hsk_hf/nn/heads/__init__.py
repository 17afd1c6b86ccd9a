"""The three heads whose logits are added up: the network's, the lexicon and the probe."""
