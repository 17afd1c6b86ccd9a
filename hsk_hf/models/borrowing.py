"""The package's own classifier stores neither the base nor the parser, which lie beside it."""

from safetensors.torch import load_file
from torch import Tensor

from hsk_hf.saving.locations import SHIPPED_BASE, SHIPPED_PARSER, WEIGHTS

BASE_PREFIX, PARSER_PREFIX = "hsk.embeddings.base.", "hsk.prior.parser."


def borrowed_weights() -> dict[str, Tensor]:
    return load_file(SHIPPED_BASE / WEIGHTS) | load_file(SHIPPED_PARSER / WEIGHTS)
