"""Train the parser on treebanks, and adapt it to corrections."""
