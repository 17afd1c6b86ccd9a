"""The shape of an HS-K model. The defaults are those of the `small` preset."""

import os
from typing import TYPE_CHECKING, Any

from huggingface_hub.dataclasses import strict
from transformers import PreTrainedConfig

from hsk_hf.errors import InputError
from hsk_hf.storage import FORMAT_VERSION, SHIM, check_format, write_shim
from hsk_hf.text.analyzers import ANALYZERS, DEFAULT_ANALYZER

PRIORS = ("none", "rules", "treebank", "custom")
# The paper counted 2.9 phrases in 10 words.
PAPER_RATIO = 0.29


@strict
class HSKConfig(PreTrainedConfig):
    """
    Args:
        vocab_size: Pieces in the tokenizer's vocabulary.
        embedding_size: Width of a token's vector. Its position fills the rest of `hidden_size`.
        hidden_size: Width of the hierarchy and the classifier.
        syllable_buckets: Rows of the table of letters, whose mean is added to a token's vector.
        num_word_layers: Self-attention layers inside each phrase.
        num_phrase_layers: Self-attention layers between phrases.
        num_hidden_layers: Transformer layers of the classifier.
        policy_size: Width of the policy network.
        max_phrase_length: The most eojeols that the policy puts in one phrase.
        window_size: A text with more tokens is read in windows of about half as many.
        dropout: Dropout on token vectors. Rollouts share it, so they differ only in their cuts.
        token_dropout: The share of tokens that training hides.
        prior: Where the policy starts: "none", "rules", "treebank", or "custom" for a prior
            fitted on a user's sentences.
        analyzer: The tokenizer's analyser. The "treebank" prior has weights for each.
        target_ratio: Phrases per eojeol that the policy was trained towards.
        lexicon_size: N-grams in the linear lexicon, which is fitted after the network.
    """

    model_type = "hsk"
    keys_to_ignore_at_inference = ["phrase_ends", "importance"]  # noqa: RUF012 - not a field

    vocab_size: int = 8000
    embedding_size: int = 96
    hidden_size: int = 128
    syllable_buckets: int = 4096
    num_attention_heads: int = 4
    num_word_layers: int = 1
    num_phrase_layers: int = 1
    num_hidden_layers: int = 1
    intermediate_size: int = 256
    policy_size: int = 32
    max_phrase_length: int = 12
    window_size: int = 128
    dropout: float | int = 0.3
    token_dropout: float | int = 0.2
    initializer_range: float = 0.02
    prior: str = "treebank"
    analyzer: str = DEFAULT_ANALYZER
    target_ratio: float | int | None = None
    lexicon_size: int = 0
    pad_token_id: int | None = 0
    format_version: int = FORMAT_VERSION

    if TYPE_CHECKING:
        num_labels: int  # The base class allows None, for models without labels.

    def validate_architecture(self) -> None:
        """The model calls this again, since overrides in `from_pretrained` skip validation."""
        for name, choices in (("prior", PRIORS), ("analyzer", tuple(ANALYZERS))):
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} is {value!r}, not one of {', '.join(choices)}")
        positions = self.hidden_size - self.embedding_size
        if positions <= 0 or positions % 2:
            raise InputError("hidden_size must exceed embedding_size by an even number")
        for name in ("hidden_size", "policy_size"):
            if getattr(self, name) % self.num_attention_heads:
                raise InputError(f"{name} must be a multiple of num_attention_heads")
        if self.max_phrase_length < 1 or self.window_size < 2:
            raise InputError("max_phrase_length must be at least 1, and window_size at least 2")

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        check_format(config_dict.get("format_version", FORMAT_VERSION))
        return super().from_dict(config_dict, **kwargs)

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = "AutoConfig") -> None:
        """Do nothing: saving would then copy this module, which cannot run outside its package."""

    def save_pretrained(
        self, save_directory: str | os.PathLike, push_to_hub: bool = False, **kwargs: Any
    ) -> None:
        self.auto_map = {
            "AutoConfig": f"{SHIM}.HSKConfig",
            "AutoModel": f"{SHIM}.HSKModel",
            "AutoModelForSequenceClassification": f"{SHIM}.HSKForSequenceClassification",
        }
        super().save_pretrained(save_directory, push_to_hub=push_to_hub, **kwargs)

    def to_json_file(self, json_file_path: str | os.PathLike, use_diff: bool = True) -> None:
        super().to_json_file(json_file_path, use_diff)
        write_shim(os.path.dirname(json_file_path))  # noqa: PTH120 - a str or a Path
