"""When to compute in bf16 without being asked."""

import torch

# A narrower model spends its time outside matrix products, and would only pay for the casts.
MIN_WIDTH = 256


def prefers_bf16(hidden_size: int, device: torch.device) -> bool:
    return hidden_size >= MIN_WIDTH and has_bf16(device)


def has_bf16(device: torch.device) -> bool:
    """In hardware. PyTorch can emulate it anywhere, but slowly."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return device.type == "cpu" and any(map(features.get, ("avx512_bf16", "amx_bf16")))
