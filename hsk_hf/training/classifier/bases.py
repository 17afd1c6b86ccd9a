"""What `--base` names: our base, one that a user pretrained, a Hugging Face encoder, or none."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from hsk_hf.data.files import user_path
from hsk_hf.errors import InputError
from hsk_hf.saving.loading import LOADING_ERRORS
from hsk_hf.saving.locations import find_model
from hsk_hf.saving.parts import BASE, read_config
from hsk_hf.tokens.foreign import MAX_EOJEOL_PIECES
from hsk_hf.training.options import NO_BASE

ENCODER_WINDOW = 256
# Some encoders number their positions from after the padding's id.
RESERVED_POSITIONS = 2


class Foundation(NamedTuple):
    config: dict[str, Any]  # For `HSKConfig`.
    weights: dict[str, Tensor]  # For the model's backbone.
    foreign: str | None = None  # An encoder's tokenizer.

    @property
    def backbone(self) -> str:
        return self.config.get("backbone", "none")


def find_foundation(name: Any) -> Foundation:
    """None is the base in the package."""
    if name == NO_BASE:
        return Foundation({}, {})
    if name is not None:
        is_bare_id = "/" not in str(name) and "-" in str(name) and not user_path(name).exists()
        name = str(name) if is_bare_id else find_model(name, "base")  # As in "xlm-roberta-base".
        if not str(read_config(name, "base").get("model_type")).startswith("hsk"):
            return _encoder(name)
    base = BASE.load(name)
    weights = {f"base.{key}": values for key, values in base.state_dict().items()}
    return Foundation({"backbone": "base", "backbone_shape": base.shape}, weights)


def _encoder(name: str) -> Foundation:
    from transformers import AutoConfig, AutoModel, AutoTokenizer

    try:
        _check_kind(config := AutoConfig.from_pretrained(name, trust_remote_code=False))
        tokenizer: Any = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        if not hasattr(tokenizer, "backend_tokenizer") or len(tokenizer) < 10:
            raise InputError("it has no tokenizer that gives offsets")
        loaded: Any = AutoModel.from_pretrained(
            name, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
        )
        encoder, report = loaded
        if lacking := [key for key in report["missing_keys"] if "pooler" not in key]:
            raise InputError(f"it is damaged, and lacks {min(lacking)}")
        marked = tokenizer("가", return_special_tokens_mask=True)
        ids, special = marked["input_ids"], marked["special_tokens_mask"]
        before, after = ids[: special.index(0)], ids[len(ids) - special[::-1].index(0) :]
        room = getattr(config, "max_position_embeddings", 512) - len(before + after)
        if (window := min(room - RESERVED_POSITIONS - MAX_EOJEOL_PIECES, ENCODER_WINDOW)) < 2:
            raise InputError("it reads too few tokens at a time")
    except LOADING_ERRORS as error:
        raise InputError(f"cannot use the base {name}: {error}") from error
    stored = config.to_diff_dict() | {"dtype": "float32"}
    stored.pop("_name_or_path", None)
    shape = {
        "config": stored,
        "before": before,
        "after": after,
        "filler": tokenizer.pad_token_id or 0,
    }
    return Foundation(
        {"backbone": "encoder", "backbone_shape": shape, "window_size": window},
        {f"encoder.{key}": values for key, values in encoder.state_dict().items()},
        tokenizer.backend_tokenizer.to_str(),
    )


def _check_kind(config: Any) -> None:
    from transformers import MODEL_FOR_MASKED_LM_MAPPING

    decodes = getattr(config, "is_encoder_decoder", False) or getattr(config, "is_decoder", False)
    if type(config) not in MODEL_FOR_MASKED_LM_MAPPING or decodes:
        raise InputError(f"a model of type {config.model_type!r} is not a text encoder")
