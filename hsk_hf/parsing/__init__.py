"""From sentences to dependency trees: decoding, treebanks, scores and training."""
