"""The settings that a classifier and its tokenizer are saved with, and their defaults."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from hsk_hf.errors import InputError

FORMAT_VERSION = 4
DEFAULT_ANALYZER, DEFAULT_GRANULARITY, DEFAULT_SPELLING = "kkma", "subword", "words"
DEFAULT_SPLITTER = "gaps"
VOCABULARY_FILE = "vocab.txt"
# An encoder's tokenizer. Not `tokenizer.json`, which transformers would load in place of ours.
FOREIGN_FILE = "encoder_tokenizer.json"

JsonObject = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class TokenizerConfig:
    """How a text becomes eojeols, sentences and tokens.

    Args:
        analyzer: The program that finds morphemes.
        analyzes: Whether it runs on every text. Otherwise it has only shaped the vocabulary.
        granularity: What an eojeol is cut into before it is looked up in the vocabulary.
        spelling: The rule for Northern initials, and for a missing space after a stop.
        splitter: The sentence splitter.
        marks_sentences: Whether `morphology` marks exactly the eojeols that end a sentence.
        marks_bonds: Whether `morphology` marks the eojeols that make one predicate with the next.
        reads_markup: Whether HTML tags and entities are read as the text that they stand for.
        reads_hanja: Whether the Hanja in a Korean text are read by their sound.
        reads_notes: Whether a sentence ends after a note that follows its stop: 없다.[출처 필요]
    """

    analyzer: str = DEFAULT_ANALYZER
    analyzes: bool = True
    granularity: str = DEFAULT_GRANULARITY
    spelling: str = DEFAULT_SPELLING
    splitter: str = DEFAULT_SPLITTER
    marks_sentences: bool = True
    marks_bonds: bool = True
    reads_markup: bool = True
    reads_hanja: bool = True
    reads_notes: bool = True

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """Take the tokenizer's settings from a file of today's format, which may hold others."""
        return cls(**fields_of(cls, stored))


DEFAULT_TOKENIZER = TokenizerConfig()


@dataclass(kw_only=True, eq=False, repr=False)
class Architecture:
    """The sizes and the parts of a model. The defaults give a small one that starts from nothing.

    Args:
        vocab_size: Pieces in the tokenizer's vocabulary.
        embedding_size: Width of a token's embedding. Its position fills the rest of `hidden_size`.
        hidden_size: Width of the hierarchy and the classifier.
        syllable_buckets: Rows of the character embeddings, whose mean is added to a token's.
        num_word_layers: Self-attention layers inside each phrase.
        num_phrase_layers: Self-attention layers between phrases.
        num_hidden_layers: Transformer layers of the classifier.
        policy_size: Width of the policy network.
        max_phrase_length: The most eojeols that the policy puts in one phrase.
        window_size: A text with more tokens is read in windows of about half as many.
        lead_boost: With a number, the linear heads count a text's opening double, and all heads
            count that of a long document up to this many times more. None counts all alike.
        weighs_length: Whether a phrase's pooling weight starts in proportion to its tokens. The
            label then depends less on the cuts.
        unspaced_share: How much of the base's embeddings comes from the text without its spaces.
        dropout: Dropout on embeddings. Rollouts share it, so they differ only in their cuts.
        token_dropout: The share of tokens that training hides.
        backbone: What embeds the tokens: "none", "base" or "encoder".
        backbone_shape: The sizes of that base or encoder.
        reads_encoder_states: Whether the heads read the base's sentence encoder too.
        reads_context: Whether they read the base's context layers, which pretraining needs.
        prior: Where the policy starts: "chunker", "parser", "treebank", "rules" or "none".
        parser_shape: The sizes of that parser.
        input_ranges: The frozen layers that multiply in 8 bits, each with its largest input.
        sentence_cuts: Whether every sentence's end and line break ends a phrase.
        analyzer: The tokenizer's analyser. The "treebank" prior has weights for each.
    """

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
    lead_boost: float | int | None = 0
    weighs_length: bool = False
    unspaced_share: float | int = 0
    dropout: float | int = 0.3
    token_dropout: float | int = 0.2
    initializer_range: float = 0.02
    backbone: str = "none"
    backbone_shape: dict | None = None
    reads_encoder_states: bool = False
    reads_context: bool = True
    prior: str = "treebank"
    parser_shape: dict | None = None
    input_ranges: dict | None = None
    sentence_cuts: bool = True
    analyzer: str = DEFAULT_ANALYZER


@dataclass(kw_only=True, eq=False, repr=False)
class FittedResults:
    """What training finds out about the task and the data.

    Args:
        target_ratio: Phrases per eojeol that the policy was trained towards.
        lexicon_size: Character n-grams in the lexicon, a linear head.
        probe_size: Inputs of the probe, the linear head on the base's embeddings.
        region_sizes: For a text's "opening" and "ending", if they have linear heads of their own,
            the n-grams in that lexicon.
        novelty_size: Values by which a text is judged unlike the training data.
        thresholds: Multi-label: the probability from which each label is given. By default 0.5.
        label_separator: Multi-label: the mark between the labels in a cell of the user's files.
        value_range: Regression: the lowest and the highest value that is predicted.
        value_offset: Regression: added to the output in double precision, so that values far from
            zero keep their last digits.
        importance_correction: Two factors for a phrase's effect on the phrases that attend to it.
        scripts: The writing systems of the training texts. A text in another one is `unsure`.
        detects_opinions: Whether the logits are log-odds against a further class, "no opinion".
            A text for which that class is the likeliest is `unsure`.
        checksum_count: How many checksums of training texts the model holds, for `--from`.
    """

    target_ratio: float | int | None = None
    lexicon_size: int = 0
    probe_size: int = 0
    region_sizes: dict | None = None
    novelty_size: int = 0
    thresholds: list | None = None
    label_separator: str | None = None
    value_range: list | None = None
    value_offset: float | int = 0
    importance_correction: list | None = None
    scripts: list | None = None
    detects_opinions: bool = False
    checksum_count: int = 0


@dataclass(kw_only=True, eq=False, repr=False)
class Bookkeeping:
    """Where a model comes from, and how its files are stored.

    Args:
        base_model: The name of the encoder whose weights the model holds, for its card.
        preset: Where `HSKTrainer` takes the settings from that its arguments leave open.
        training_settings: The schedule and the rates that it was last trained with.
        digests: The SHA-256 of the saved files. Saving fills it in, and loading checks it.
        uses_packaged_weights: Of the base and the parser, it stores only what is not the package's.
        starts_from_base: The files are a base's, so the network is new. Loading clears this.
    """

    base_model: str | None = None
    preset: str = "small"
    training_settings: dict | None = None
    digests: dict | None = None
    uses_packaged_weights: bool = False
    starts_from_base: bool = False
    format_version: int = FORMAT_VERSION


@dataclass(kw_only=True, eq=False, repr=False)
class ModelConfig(Architecture, FittedResults, Bookkeeping):
    """`HSKConfig` without transformers. Its own four fields mean what they do there."""

    id2label: Any = None
    label2id: Any = None
    problem_type: Any = None
    output_hidden_states: bool | None = False

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """Take the model's settings from a file of today's format, which may hold others."""
        # transformers leaves its two default labels out of the file.
        unnamed: JsonObject = {"id2label": {0: "LABEL_0", 1: "LABEL_1"}}
        config = cls(**unnamed | fields_of(cls, stored))
        config.check()
        return config

    @property
    def labels(self) -> list[str]:
        return [self.id2label[index] for index in range(len(self.id2label))]

    @property
    def task_type(self) -> str:
        """As in transformers, a model with one output and no `problem_type` does regression."""
        implied = "regression" if len(self.id2label) == 1 else "single_label_classification"
        return self.problem_type or implied

    def check(self) -> None:
        """Refuse settings that do not fit together, and derive `label2id` from `id2label`."""
        names = {int(index): str(name) for index, name in self.id2label.items()}
        if sorted(names) != list(range(len(names))) or len(set(names.values())) < len(names):
            raise InputError(f"id2label must give each of 0 to {len(names) - 1} a name of its own")
        self.id2label = dict(sorted(names.items()))
        self.label2id = {name: index for index, name in self.id2label.items()}
        positions = self.hidden_size - self.embedding_size
        if positions <= 0 or positions % 2:
            raise InputError("hidden_size must exceed embedding_size by an even number")
        for name in ("hidden_size", "policy_size"):
            if self.num_attention_heads < 1 or getattr(self, name) % self.num_attention_heads:
                raise InputError(f"{name} must be a multiple of num_attention_heads")
        if self.max_phrase_length < 1 or self.window_size < 2:
            raise InputError("max_phrase_length must be at least 1, and window_size at least 2")


def fields_of(config: type, stored: Mapping[str, Any]) -> JsonObject:
    """Return the entries of `stored` that are fields of the dataclass `config`."""
    return {field.name: stored[field.name] for field in fields(config) if field.name in stored}


def shape_of(shape: JsonObject | None) -> JsonObject:
    """Return the sizes of a pretrained part, which a hand-made config lacks."""
    if not shape:
        raise InputError("a base or a parser needs its weights: load one with from_pretrained")
    return shape
