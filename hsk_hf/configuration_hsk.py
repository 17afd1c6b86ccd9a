"""The shape of an HS-K model. The defaults are those of a small model that starts from nothing."""

import os
from typing import TYPE_CHECKING, Any

from huggingface_hub.dataclasses import strict
from transformers import PreTrainedConfig

from hsk_hf.config import FORMAT_VERSION, check_format
from hsk_hf.errors import InputError
from hsk_hf.saving.locations import SHIM, write_shim
from hsk_hf.text.analyzers import ANALYZERS, DEFAULT_ANALYZER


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
        lead_boost: At most this many times more does the opening of a long document count.
        weighs_length: Whether a phrase starts from a weight in proportion to its tokens, and not
            from the same weight as every other. The label then depends less on the cuts.
        unspaced_share: How much of the base's vectors comes from the text without its spaces.
        dropout: Dropout on token vectors. Rollouts share it, so they differ only in their cuts.
        token_dropout: The share of tokens that training hides.
        backbone: What gives the token vectors: "none", "base" or "encoder".
        backbone_shape: The sizes of that base or encoder. `Recipe` fills it in.
        prior: Where the policy starts: "parser", "treebank", "rules" or "none". Format 1 also has
            "custom", the rules with a correction fitted on a user's sentences.
        parser_shape: The sizes of that parser. `Recipe` fills it in.
        sentence_cuts: Whether every sentence's end and line break ends a phrase.
        evidence_size: Width of the evidence policy. With 0, evidence follows importance alone.
        analyzer: The tokenizer's analyser. The "treebank" prior has weights for each.
        target_ratio: Phrases per eojeol that the policy was trained towards.
        lexicon_size: N-grams in the linear lexicon, which is fitted after the network.
        probe_size: Values of the base that the linear probe reads. It is fitted with the lexicon.
        novelty_size: Values by which a text is judged unlike the training data.
        thresholds: Multi-label: the probability from which each label is given. By default 0.5.
        value_range: Regression: the lowest and the highest value that is predicted.
        echo: Two factors for what a phrase says through the others. They correct `importance`.
        borrows: The base's and the parser's weights are those in the package, and are not stored.
    """

    model_type = "hsk"
    keys_to_ignore_at_inference = ["phrase_ends", "importance", "hidden_states"]  # noqa: RUF012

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
    lead_boost: float | int = 0
    weighs_length: bool = False
    unspaced_share: float | int = 0
    dropout: float | int = 0.3
    token_dropout: float | int = 0.2
    initializer_range: float = 0.02
    backbone: str = "none"
    backbone_shape: dict | None = None
    prior: str = "treebank"
    parser_shape: dict | None = None
    sentence_cuts: bool = True
    evidence_size: int = 0
    analyzer: str = DEFAULT_ANALYZER
    target_ratio: float | int | None = None
    lexicon_size: int = 0
    probe_size: int = 0
    novelty_size: int = 0
    thresholds: list | None = None
    value_range: list | None = None
    echo: list | None = None
    borrows: bool = False
    pad_token_id: int | None = 0
    format_version: int = FORMAT_VERSION

    if TYPE_CHECKING:
        num_labels: int  # The base class allows None, for models without labels.

    def __post_init__(self, **kwargs: Any) -> None:
        if self.id2label is None and self.label2id:
            self.id2label = {int(index): name for name, index in self.label2id.items()}
        super().__post_init__(**kwargs)
        self._align_labels()

    @property
    def labels(self) -> list[str]:
        names: Any = self.id2label
        return [names[index] for index in range(len(names))]

    def is_relabelled(self) -> bool:
        """Whether `from_pretrained` was given other labels than the saved head was fitted for."""
        return self.__dict__.pop("_fitted_labels", self.labels) != self.labels

    def validate_architecture(self) -> None:
        """The model calls this again, since overrides in `from_pretrained` skip validation."""
        self._align_labels()
        if self.analyzer not in ANALYZERS:
            raise InputError(f"analyzer is {self.analyzer!r}, not one of {', '.join(ANALYZERS)}")
        if (self.prior == "parser" and not self.parser_shape) or (
            self.backbone != "none" and not self.backbone_shape
        ):
            raise InputError("a base or a parser needs its weights: get the model from Recipe")
        positions = self.hidden_size - self.embedding_size
        if positions <= 0 or positions % 2:
            raise InputError("hidden_size must exceed embedding_size by an even number")
        for name in ("hidden_size", "policy_size"):
            if getattr(self, name) % self.num_attention_heads:
                raise InputError(f"{name} must be a multiple of num_attention_heads")
        if self.max_phrase_length < 1 or self.window_size < 2:
            raise InputError("max_phrase_length must be at least 1, and window_size at least 2")

    def _align_labels(self) -> None:
        """`id2label` has the say, and `label2id` follows it."""
        names = {int(index): str(name) for index, name in (self.id2label or {}).items()}
        if sorted(names) != list(range(len(names))) or len(set(names.values())) < len(names):
            raise InputError(f"id2label must give each of 0 to {len(names) - 1} a name of its own")
        self.id2label = dict(sorted(names.items()))
        self.label2id = {name: index for index, name in self.id2label.items()}

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        check_format(version := config_dict.get("format_version", FORMAT_VERSION))
        stored = {"sentence_cuts": version > 1} | config_dict
        names = {int(index): name for index, name in (stored.get("id2label") or {}).items()}
        if kwargs.get("label2id") and "id2label" not in kwargs:
            kwargs["id2label"] = {int(index): name for name, index in kwargs["label2id"].items()}
        found: Any = super().from_dict(stored, **kwargs)
        config = found[0] if isinstance(found, tuple) else found
        config._align_labels()
        fitted = [name for _, name in sorted(names.items())]
        if (config.lexicon_size or config.probe_size) and fitted != config.labels:
            config._fitted_labels = fitted
        return found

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
