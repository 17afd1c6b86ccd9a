"""The settings of a classifier and of its tokenizer, with their defaults and migrations."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

from hsk_hf.errors import InputError

FORMAT_VERSION = 4
DEFAULT_ANALYZER, DEFAULT_GRANULARITY, DEFAULT_SPELLING = "kkma", "subword", "words"
DEFAULT_SPLITTER = "gaps"
VOCABULARY_FILE = "vocab.txt"
# An encoder's tokenizer. Not `tokenizer.json`, which transformers would load in place of ours.
FOREIGN_FILE = "encoder_tokenizer.json"
# For each format, what the settings that its files may lack were at that time. A file that lacks
# any other setting gets today's default. The code behind these values is in `legacy`.
EARLIER_SETTINGS: dict[int, dict[str, Any]] = {
    1: {"sentence_cuts": False, "importance": "share", "marks_sentences": False},
    2: {
        "spelling": "syllables",
        "splitter": "stops",
        "marks_bonds": False,
        "supporting_evidence": False,
    },
    3: {"reads_markup": False},
}


def check_format(stored: dict[str, Any]) -> int:
    """Return the format of saved settings, and refuse one that is newer than this release."""
    if (version := stored.get("format_version", FORMAT_VERSION)) > FORMAT_VERSION:
        raise InputError(
            f"this model was saved in format {version}, and this hsk-hf reads formats up to "
            f"{FORMAT_VERSION}; upgrade hsk-hf"
        )
    return version


def migrated(stored: dict[str, Any], config: type) -> dict[str, Any]:
    """Add to saved settings those fields of the dataclass `config` that their format implies."""
    version = check_format(stored)
    for last, settings in EARLIER_SETTINGS.items():
        stored = own_settings(config, settings) | stored if version <= last else stored
    return stored


@dataclass(frozen=True, kw_only=True)
class TokenizerConfig:
    """
    Args:
        analyzer: The program that finds morphemes.
        analyzes: Whether it runs on every text. Otherwise it has only shaped the vocabulary.
        granularity: What an eojeol is cut into before it meets the vocabulary.
        spelling: The rule for the ways in which words are written: with Northern initials, or
            with no space after a stop.
        splitter: The rule that finds the sentences' ends.
        marks_sentences: Whether `morphology` marks exactly the eojeols that end a sentence.
        marks_bonds: Whether `morphology` marks the eojeols that make one predicate with the next.
        reads_markup: Whether HTML tags and entities are read as the text that they stand for.
    """

    analyzer: str = DEFAULT_ANALYZER
    analyzes: bool = True
    granularity: str = DEFAULT_GRANULARITY
    spelling: str = DEFAULT_SPELLING
    splitter: str = DEFAULT_SPLITTER
    marks_sentences: bool = True
    marks_bonds: bool = True
    reads_markup: bool = True

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        return cls(**own_settings(cls, migrated(stored, cls)))


DEFAULT_TOKENIZER = TokenizerConfig()


@dataclass(kw_only=True, eq=False, repr=False)
class ModelConfig:
    """The defaults are those of a small model that starts from nothing.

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
        lead_boost: With a number, the linear heads count a text's opening double, and all heads
            count that of a long document up to this many times more. None counts all alike.
        weighs_length: Whether a phrase starts from a weight in proportion to its tokens, and not
            from the same weight as every other. The label then depends less on the cuts.
        unspaced_share: How much of the base's vectors comes from the text without its spaces.
        dropout: Dropout on token vectors. Rollouts share it, so they differ only in their cuts.
        token_dropout: The share of tokens that training hides.
        backbone: What gives the token vectors: "none", "base" or "encoder".
        base_model: The name of the encoder whose weights the model holds, for its card.
        backbone_shape: The sizes of that base or encoder. `Recipe` fills it in.
        prior: Where the policy starts: "parser", "treebank", "rules" or "none". Format 1 also has
            "custom", the rules with a correction fitted on a user's sentences.
        parser_shape: The sizes of that parser. `Recipe` fills it in.
        sentence_cuts: Whether every sentence's end and line break ends a phrase.
        evidence_size: Width of the evidence policy. With 0, evidence follows importance alone.
        supporting_evidence: Whether evidence holds only what itself speaks for the answer.
        analyzer: The tokenizer's analyser. The "treebank" prior has weights for each.
        target_ratio: Phrases per eojeol that the policy was trained towards.
        lexicon_size: N-grams in the linear lexicon, which is fitted after the network.
        probe_size: Values of the base that the linear probe reads. It is fitted with the lexicon.
        novelty_size: Values by which a text is judged unlike the training data.
        thresholds: Multi-label: the probability from which each label is given. By default 0.5.
        label_separator: Multi-label: the mark between the labels in a cell of the user's files.
        value_range: Regression: the lowest and the highest value that is predicted.
        value_offset: Regression: added to the output in double precision, so that values far from
            zero keep their last digits.
        importance: How a phrase's importance is defined.
        echo: Two factors that correct `importance` for a phrase's effect on the other phrases.
        scripts: The writing systems of the training texts. A text in another one is `unsure`.
        learned_rows: How many checksums of training texts the model holds, for `--from`.
        digests: The SHA-256 of the saved files. Saving fills it in, and loading checks it.
        borrows: The base's and the parser's weights are those in the package, and are not stored.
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
    base_model: str | None = None
    backbone_shape: dict | None = None
    prior: str = "treebank"
    parser_shape: dict | None = None
    sentence_cuts: bool = True
    evidence_size: int = 0
    supporting_evidence: bool = True
    analyzer: str = DEFAULT_ANALYZER
    target_ratio: float | int | None = None
    lexicon_size: int = 0
    probe_size: int = 0
    novelty_size: int = 0
    thresholds: list | None = None
    label_separator: str | None = None
    value_range: list | None = None
    value_offset: float | int = 0
    importance: str = "deletion"
    echo: list | None = None
    scripts: list | None = None
    learned_rows: int = 0
    digests: dict | None = None
    borrows: bool = False
    format_version: int = FORMAT_VERSION
    # As in transformers.
    id2label: Any = None
    label2id: Any = None
    problem_type: Any = None
    output_hidden_states: bool | None = False

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        # transformers leaves its two default labels out of the file.
        unnamed: dict[str, Any] = {"id2label": {0: "LABEL_0", 1: "LABEL_1"}}
        config = cls(**unnamed | own_settings(cls, migrated(stored, cls)))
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


@dataclass(frozen=True, kw_only=True)
class RunDefaults:
    """What a new run starts from. A run that an earlier release began has other values."""

    tokenizer: TokenizerConfig = TokenizerConfig(analyzes=False)
    has_base: bool = True
    base: Any = None  # With `parser`, what takes the place of the package's.
    parser: Any = None
    format_version: int = FORMAT_VERSION
    priors: dict[str, str] = field(default_factory=dict)  # Each takes the place of its key.
    config: dict[str, Any] = field(default_factory=dict)  # Overrides of `ModelConfig`.
    presets: dict[str, dict] = field(default_factory=dict)  # By a preset's or a backbone's name.


def own_settings(config: type, stored: dict[str, Any]) -> dict[str, Any]:
    """Return the entries of `stored` that are fields of the dataclass `config`."""
    return {one.name: stored[one.name] for one in fields(config) if one.name in stored}


def shape_of(shape: dict | None) -> dict[str, Any]:
    """Return the sizes of a pretrained part, which a hand-made config lacks."""
    if not shape:
        raise InputError("a base or a parser needs its weights: get the model from Recipe")
    return shape
