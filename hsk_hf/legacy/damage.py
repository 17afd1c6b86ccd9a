"""What can be checked in weights that were saved without digests."""

from torch import nn

from hsk_hf.nn.heads.lexicon import Lexicon
from hsk_hf.nn.table import LetterTable, View

# These layers start at zero, and a short run may leave them so.
_START_AT_ZERO = ("score", "correct")


def damaged_layer(model: nn.Module) -> str | None:
    """Name a layer with values that training cannot give, as the zeros of a broken copy are."""
    layers = model.named_modules()
    return next((name for name, layer in layers if not _is_sound(name, layer)), None)


def _is_sound(name: str, layer: nn.Module) -> bool:
    if isinstance(layer, Lexicon | LetterTable) and not (layer.keys.diff() > 0).all():
        return False
    if isinstance(layer, Lexicon):
        return bool((layer.salience > 0).all())
    if isinstance(layer, View):
        return not ((layer.steps > 0) & ~layer.codes.any(1).bool()).any()
    is_dense = isinstance(layer, nn.Linear | nn.LayerNorm | nn.LSTM)
    is_table = isinstance(layer, nn.Embedding) and name.endswith(("syllables", "parser.features"))
    if not (is_dense or is_table) or name.endswith(_START_AT_ZERO):
        return True
    weights = (x for own, x in layer.named_parameters() if own.startswith("weight"))
    return all(x.any(-1).all() for x in weights)
