"""The page of `hsk label`, on which someone labels a file while a model learns from it."""
