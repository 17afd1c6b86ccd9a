"""Users' tables and treebanks in, examples and batches out."""
