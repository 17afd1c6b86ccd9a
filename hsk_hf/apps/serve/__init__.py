"""The HTTP server of `hsk serve`."""
