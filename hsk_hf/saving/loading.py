"""Open a saved model, and say in one line what is wrong with one that is damaged."""

import os
from typing import Any

from huggingface_hub.errors import StrictDataclassError
from safetensors import SafetensorError

from hsk_hf.configuration_hsk import HSKConfig
from hsk_hf.data.hub import NETWORK_ERRORS
from hsk_hf.errors import InputError
from hsk_hf.modeling_hsk import HSKForSequenceClassification
from hsk_hf.saving.locations import SHIPPED_MODEL, find_model
from hsk_hf.tokenization_hsk import HSKTokenizer

LOADING_ERRORS = (
    *NETWORK_ERRORS,
    *(ValueError, RuntimeError, LookupError, TypeError, SafetensorError, StrictDataclassError),
)


def load(name: str | os.PathLike | None) -> tuple[HSKForSequenceClassification, HSKTokenizer]:
    """`name` is a folder or a Hub id; None is the model in the package."""
    name = find_model(name or SHIPPED_MODEL)
    try:
        kind = HSKConfig.get_config_dict(name)[0].get("model_type")
        if kind != HSKConfig.model_type:
            raise InputError(f"it is of type {kind!r}, not an HS-K classifier")
        loaded: Any = HSKForSequenceClassification.from_pretrained(name, output_loading_info=True)
        tokenizer = HSKTokenizer.from_pretrained(name)
    except LOADING_ERRORS as error:
        raise InputError(f"cannot load the model {name}: {error}") from error
    model, report = loaded
    if report["missing_keys"]:
        raise InputError(f"the model {name} is damaged: it lacks {min(report['missing_keys'])}")
    if tokenizer.vocab_size != model.config.vocab_size:
        raise InputError(f"the model {name} is damaged: vocab.txt does not match its weights")
    if tokenizer.analyzer != model.config.analyzer:
        raise InputError(f"the model {name} is damaged: its tokenizer has another analyser")
    return model, tokenizer
