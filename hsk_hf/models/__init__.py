"""HS-K in plain PyTorch. `modeling_hsk` wraps it; the command runs it without transformers."""
