"""A file per command. Each reads its input first, and only then pays for importing torch."""
