"""The one table of presets: the sizes, the rates and the schedule that a run starts from.

A key is a field of `HSKConfig`, of `HSKTrainingArguments` or of `TokenizerConfig`, or one of these:

    epochs          Passes over the data, unless the next two change that.
    min_steps       A small corpus gets more epochs, up to a limit, to reach this many steps.
    max_tokens      A large one gets fewer, down to a limit, to stay within this many tokens.
    passages        Whether the network learns long texts as passages.
    passage_tokens  Past this many tokens, long texts give only some of their passages.
"""

import math

from hsk_hf.config import JsonObject
from hsk_hf.errors import choose

BASE_VOCAB_SIZE = 12_000
UNSPACED_SHARE = 0.6

# "small" names every rate, and has the sizes of `Architecture`. The others say what they change.
PRESETS: dict[str, JsonObject] = {
    "small": {
        "prior": "chunker",  # The parser, where the backbone is not the package's base.
        "analyzes": False,
        "linear_heads": True,
        "epochs": 4,
        "min_steps": 300,
        "max_tokens": 20_000_000,
        "passages": True,
        "passage_tokens": math.inf,
        "learning_rate": 1e-3,
        "embedding_boost": 5.0,
        "layer_damping": 1.0,
        "suppression": 0.5,
        "masked_steps": 0.5,
        "masked_patience": 0,
        "masked_cuts": "prior",
        "length_weight": 0.3,
        "cohesion_weight": 1.0,  # It applies only to a model without a prior.
        "adversarial_norm": 0.5,
        "balance_classes": True,
        "label_smoothing_factor": 0.1,
    },
    "paper": {
        "embedding_size": 256,
        "hidden_size": 512,
        "syllable_buckets": 0,
        "num_attention_heads": 8,
        "num_hidden_layers": 8,
        "intermediate_size": 2048,
        "policy_size": 128,
        "dropout": 0.5,
        "token_dropout": 0.25,
        "weighs_length": True,
        "sentence_cuts": False,
        "prior": "none",
        "analyzes": True,
        "linear_heads": False,
        "passages": False,
        "learning_rate": 2e-3,
        "embedding_boost": 1.0,
        "layer_damping": 0.05,  # At the whole rate, layers this wide drown their input.
        "suppression": 0.1,
        "masked_patience": 2,
        "masked_cuts": "none",
        "length_weight": 1.0,
        "cohesion_weight": 0.0,
        "adversarial_norm": 0.0,
        "balance_classes": False,
    },
}

# What a pretrained backbone changes in either preset.
ON_BACKBONE: dict[str, JsonObject] = {
    "base": {
        "vocab_size": BASE_VOCAB_SIZE,
        "syllable_buckets": 0,
        "num_hidden_layers": 0,
        "reads_encoder_states": True,
        "reads_context": False,
        "lead_boost": None,
        "weighs_length": True,
        "unspaced_share": UNSPACED_SHARE,
        "dropout": 0.3,
        "token_dropout": 0.15,
        "min_steps": 60,
        "max_tokens": 1_500_000,
        "passage_tokens": 800_000,
        "embedding_boost": 0.3,
        "masked_steps": 0.8,
        "adversarial_norm": 0.0,
    },
    "encoder": {
        "unspaced_share": UNSPACED_SHARE,
        "epochs": 3,
        "min_steps": 150,
        "masked_steps": 0.85,
        "adversarial_norm": 0.0,
    },
}


def preset_of(name: str, backbone: str = "none") -> JsonObject:
    """Return every setting of the preset `name`, for a model on this backbone."""
    chosen = choose("the preset", name, PRESETS)
    layers = {key: chosen[key] for key in chosen.keys() & {"num_hidden_layers"}}
    return PRESETS["small"] | chosen | ON_BACKBONE.get(backbone, {}) | layers | {"preset": name}
