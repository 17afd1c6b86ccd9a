"""Models on disk and on the Hub: the loader, digests, and writing that loses nothing."""
