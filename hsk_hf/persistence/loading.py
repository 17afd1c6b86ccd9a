"""Open a saved model, and say in one line what is wrong with one that is damaged."""

import os
from typing import Any

from huggingface_hub.errors import HTTPError, StrictDataclassError
from safetensors import SafetensorError

from hsk_hf.configuration_hsk import HSKConfig
from hsk_hf.errors import InputError
from hsk_hf.modeling_hsk import HSKForSequenceClassification
from hsk_hf.storage import SHIPPED_MODEL, user_path
from hsk_hf.tokenization_hsk import HSKTokenizer

# The errors of the Hub's HTTP client, such as a refused connection, are no OSErrors.
NETWORK_ERRORS = (OSError, HTTPError)
_LOADING_ERRORS = (*NETWORK_ERRORS, ValueError, RuntimeError, SafetensorError, StrictDataclassError)


def load(name: str | os.PathLike | None) -> tuple[HSKForSequenceClassification, HSKTokenizer]:
    """`name` is a folder or a Hub id; None is the model in the package."""
    name = str(name or SHIPPED_MODEL)
    path = user_path(name)
    name = str(path) if name.startswith("~") else name
    if path.exists() and not (path / "config.json").is_file():
        raise InputError(f"{name} is not a folder with a finished model: it has no config.json")
    if not path.exists() and (name.count("/") != 1 or name.startswith((".", "/"))):
        raise InputError(f"there is no model folder {name}")
    try:
        kind = HSKConfig.get_config_dict(name)[0].get("model_type")
        if kind != HSKConfig.model_type:
            raise InputError(f"it is of type {kind!r}, not an HS-K model")
        loaded: Any = HSKForSequenceClassification.from_pretrained(name, output_loading_info=True)
        tokenizer = HSKTokenizer.from_pretrained(name)
    except _LOADING_ERRORS as error:
        raise InputError(f"cannot load the model {name}: {error}") from error
    model, report = loaded
    if report["missing_keys"]:
        raise InputError(f"the model {name} is damaged: it lacks {min(report['missing_keys'])}")
    if tokenizer.vocab_size != model.config.vocab_size:
        raise InputError(f"the model {name} is damaged: vocab.txt does not match its weights")
    if tokenizer.analyzer != model.config.analyzer:
        raise InputError(f"the model {name} is damaged: its tokenizer has another analyser")
    return model, tokenizer
