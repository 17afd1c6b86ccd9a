"""Build the model and the tokenizer that a run of `hsk train` starts from."""

import dataclasses
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from hsk_hf.config import (
    FOREIGN_FILE,
    VOCABULARY_FILE,
    JsonObject,
    ModelConfig,
    TokenizerConfig,
    fields_of,
)
from hsk_hf.configuration_hsk import HSKConfig
from hsk_hf.errors import InputError
from hsk_hf.io.files import user_path
from hsk_hf.model.hsk import Classifier
from hsk_hf.model.parser import Parser
from hsk_hf.model.priors import NO_CHUNKER
from hsk_hf.modeling_hsk import HSKForSequenceClassification
from hsk_hf.options import NO_BASE, Location, TrainOptions, split_revision
from hsk_hf.parsing.training import adapt
from hsk_hf.parsing.treebanks import GoldSentence, read_phrases
from hsk_hf.presets import preset_of
from hsk_hf.saving.loading import BASE, PARSER, SavedFiles, explaining
from hsk_hf.saving.locations import SHIPPED_BASE, find_model
from hsk_hf.text.analyzers import find_analyzer
from hsk_hf.text.document import chunks_of
from hsk_hf.text.encoding import MAX_EOJEOL_PIECES, PAD, UNK
from hsk_hf.text.tokenizer import SUBWORD, TextEncoder, learn_pieces
from hsk_hf.tokenization_hsk import HSKTokenizer
from hsk_hf.training.glove import train_glove

MORPHEME_PRIORS = ("treebank", "rules", "none")
NAMED_PRIORS = ("chunker", "parser", *MORPHEME_PRIORS)
MAX_GLOVE_CHARACTERS = 10_000_000
MAX_WINDOW = 256
RESERVED_POSITIONS = 2  # Some encoders number their positions from after the padding's id.
MAX_UNKNOWN_SHARE, SAMPLE_TEXTS = 0.2, 500

Prior = str | Parser | list[GoldSentence]
Start = tuple[HSKForSequenceClassification, HSKTokenizer]


class Encoder(NamedTuple):
    """What a classifier takes over from a Hugging Face encoder."""

    settings: JsonObject
    weights: dict[str, torch.Tensor]
    tokenizer: str  # As JSON.


def read_prior(name: Location, encoding: str | None) -> Prior:
    """Return what `--prior` names: a kind of prior, a saved parser, or sentences with phrases."""
    if name in NAMED_PRIORS:
        return str(name)
    if user_path(name).is_file():
        return read_phrases(name, encoding)
    repository, _ = split_revision(name)
    if not user_path(name).exists() and (repository.count("/") != 1 or Path(repository).suffix):
        raise InputError(f"the prior {name} is neither a file nor one of {', '.join(NAMED_PRIORS)}")
    return PARSER.load(name)


def read_base(options: TrainOptions, texts: Sequence[str]) -> str | Encoder | None:
    """Return the name of a base of ours, or a Hugging Face encoder, or None."""
    name = options.base or (NO_BASE if options.preset == "paper" else SHIPPED_BASE)
    base: str | Encoder | None = None
    if name != NO_BASE:
        is_bare_id = "/" not in str(name) and "-" in str(name) and not user_path(name).exists()
        files = SavedFiles(name if is_bare_id else find_model(name, "base"))  # As xlm-roberta-base.
        with explaining(f"cannot use the base {files.name}"):
            kind = str(files.config.get("model_type"))
            if kind.startswith("hsk") and kind != BASE.model_type:
                raise InputError(f"it is of type {kind!r}, not {BASE.model_type!r}")
            base = files.name if kind == BASE.model_type else _read_encoder(files.name, texts)
    if not isinstance(base, Encoder):
        if options.freeze_encoder:
            raise InputError("--freeze-encoder needs --base with a Hugging Face encoder")
    elif options.granularity not in (None, SUBWORD):
        raise InputError(
            f"an encoder has its own pieces, so it cannot use --granularity {options.granularity}"
        )
    elif options.analyzer and not (options.analyze_texts or options.prior in MORPHEME_PRIORS):
        raise InputError("an encoder has its own pieces, so --analyzer needs --analyze-texts")
    return base


def _read_encoder(name: str, texts: Sequence[str]) -> Encoder:
    from transformers import MODEL_FOR_MASKED_LM_MAPPING, AutoConfig, AutoModel

    name, revision = split_revision(name)
    config = AutoConfig.from_pretrained(name, revision=revision, trust_remote_code=False)
    decodes = config.is_encoder_decoder or getattr(config, "is_decoder", False)
    if type(config) not in MODEL_FOR_MASKED_LM_MAPPING or decodes:
        raise InputError(f"a model of type {config.model_type!r} is not a text encoder")
    tokenizer = _encoder_tokenizer(name, revision, texts)
    encoder, report = AutoModel.from_pretrained(
        name,
        revision=revision,
        trust_remote_code=False,
        dtype=torch.float32,
        output_loading_info=True,
    )
    if lacking := [key for key in report["missing_keys"] if "pooler" not in key]:
        raise InputError(f"it is damaged, and lacks {min(lacking)}")
    marked = tokenizer("가", return_special_tokens_mask=True)
    ids, special = marked["input_ids"], marked["special_tokens_mask"]
    before, after = ids[: special.index(0)], ids[len(ids) - special[::-1].index(0) :]
    room = getattr(config, "max_position_embeddings", 512) - len(before + after)
    if (window := min(room - RESERVED_POSITIONS - MAX_EOJEOL_PIECES, MAX_WINDOW)) < 2:
        raise InputError("it reads too few tokens at a time")
    shape = {"before": before, "after": after, "filler": tokenizer.pad_token_id or 0}
    settings = {
        "backbone_shape": shape | {"config": config.to_diff_dict() | {"dtype": "float32"}},
        "window_size": window,
        # A folder is named by its last part, since its path is no business of the card's readers.
        "base_model": Path(name).resolve().name if Path(name).exists() else name,
    }
    weights = encoder.state_dict(prefix="encoder.")
    return Encoder(settings, weights, tokenizer.backend_tokenizer.to_str())


def _encoder_tokenizer(name: str, revision: str | None, texts: Sequence[str]) -> Any:
    from transformers import AutoTokenizer

    tokenizer: Any = AutoTokenizer.from_pretrained(name, revision=revision, trust_remote_code=False)
    if not hasattr(tokenizer, "backend_tokenizer") or len(tokenizer) < 10:
        raise InputError("it has no tokenizer that gives offsets")
    sample = [text[:1000] for text in texts[:: len(texts) // SAMPLE_TEXTS + 1]]
    plain = [text.encode(errors="replace").decode() for text in sample]
    rows = tokenizer(plain, add_special_tokens=False, verbose=False)["input_ids"]
    share = sum(row.count(tokenizer.unk_token_id) for row in rows) / max(sum(map(len, rows)), 1)
    if share > MAX_UNKNOWN_SHARE:
        raise InputError(
            f"{share:.0%} of the pieces of your texts are unknown to it ({tokenizer.unk_token}); "
            "choose a Korean or a multilingual encoder, or leave out --base"
        )
    return tokenizer


def new_model(
    options: TrainOptions,
    base: str | Encoder | None,
    prior: Prior | None,
    texts: list[str],
    task: JsonObject,
) -> Start:
    """`texts` may shape a vocabulary and its embeddings. `task` holds the labels' settings."""
    backbone = "none" if base is None else "base" if isinstance(base, str) else "encoder"
    preset = preset_of(options.preset or "small", backbone)
    chosen = _adapted(prior or preset["prior"], options.seed)
    granularity = options.granularity or SUBWORD
    analyzes = preset["analyzes"] or options.analyze_texts or granularity != SUBWORD
    config = TokenizerConfig(granularity=granularity, analyzes=analyzes or _needs_morphemes(prior))
    config = dataclasses.replace(config, analyzer=options.analyzer or config.analyzer)
    find_analyzer(config.analyzer)
    if isinstance(base, Encoder):
        tokenizer = HSKTokenizer(pieces=[PAD, UNK], foreign=base.tokenizer, **vars(config))
    elif base is None or config != TokenizerConfig(analyzes=False):
        tokenizer = HSKTokenizer(pieces=learn_pieces(texts, config), **vars(config))
    else:
        tokenizer = HSKTokenizer.from_pretrained(base)

    settings: JsonObject = fields_of(ModelConfig, preset) | task | {"analyzer": config.analyzer}
    settings |= {"vocab_size": tokenizer.vocab_size}
    # A base brings its chunker or its parser. Any other model gets a parser once it is built.
    needs_parser = isinstance(chosen, Parser) or not (
        backbone == "base" or chosen in MORPHEME_PRIORS
    )
    settings["prior"] = "none" if needs_parser else chosen
    torch.manual_seed(options.seed)
    if isinstance(base, str):
        with explaining(f"cannot use the base {base}"):
            model = HSKForSequenceClassification.from_pretrained(base, **settings)
    elif base is None:
        model = HSKForSequenceClassification(HSKConfig(**settings))
        _start_from_glove(model, tokenizer, texts, options.seed)
    else:
        model = _on_encoder(base, settings, options)
    if needs_parser:
        model.hsk.set_parser(chosen if isinstance(chosen, Parser) else PARSER.load())
    if prior == "chunker" and model.config.prior != prior:
        raise InputError(NO_CHUNKER)
    return model, tokenizer


def _adapted(prior: Prior, seed: int) -> str | Parser:
    return adapt(PARSER.load(), prior, seed)[0] if isinstance(prior, list) else prior


def _needs_morphemes(prior: Prior | None) -> bool:
    return prior.needs_analyzer if isinstance(prior, Parser) else prior in MORPHEME_PRIORS


def _on_encoder(
    encoder: Encoder, settings: JsonObject, options: TrainOptions
) -> HSKForSequenceClassification:
    """Outside the paper's preset, the package's base is read beside the encoder."""
    shape, weights = encoder.settings["backbone_shape"], encoder.weights
    if options.preset != "paper":
        base = BASE.load()
        shape, weights = shape | {"base": base.shape}, weights | base.state_dict(prefix="base.")
    shape = shape | {"frozen": options.freeze_encoder}
    settings = settings | encoder.settings | {"backbone": "encoder", "backbone_shape": shape}
    model = HSKForSequenceClassification(HSKConfig(**settings))
    model.hsk.embeddings.load_state_dict(weights, strict=False)
    return model


def _start_from_glove(
    model: Classifier, tokenizer: HSKTokenizer, texts: list[str], seed: int
) -> None:
    if sum(map(len, texts)) > MAX_GLOVE_CHARACTERS:
        shuffled = random.Random(seed).sample(texts, len(texts))
        texts = next(chunks_of(shuffled, len, MAX_GLOVE_CHARACTERS))
    ids = [row["input_ids"].copy() for row in tokenizer.text_encoder.encode_texts(texts)]
    weight = model.hsk.embeddings.pieces.weight
    weight.data.copy_(train_glove(ids, len(weight), weight.shape[1], seed))


@torch.no_grad()
def continued_model(
    options: TrainOptions,
    earlier: tuple[Classifier, TextEncoder],
    prior: Prior | None,
    task: JsonObject,
) -> Start:
    """Return the earlier model for the labels of `task`, with what it knows of the shared ones."""
    old, encoder = earlier
    is_kept = prior == old.config.prior == "chunker"
    chosen = None if prior is None or is_kept else _adapted(prior, options.seed)
    settings: JsonObject = vars(old.config) | task | {"digests": None, "thresholds": None}
    settings |= {"uses_packaged_weights": False, "detects_opinions": False}
    if chosen is not None:
        named = chosen if chosen in MORPHEME_PRIORS else "none"
        settings |= {"prior": named, "parser_shape": None}
    torch.manual_seed(options.seed)
    model = HSKForSequenceClassification(HSKConfig(**settings))
    ours = [at for at, name in enumerate(model.config.labels) if name in old.config.label2id]
    theirs = [old.config.label2id[model.config.labels[at]] for at in ours]
    state = model.state_dict()
    for name, values in old.state_dict().items():
        if name.startswith("classifier.") or name == "logit_bias":
            state[name][ours] = values[theirs]
        elif name.endswith(("lexicon.weight", "probe.weight")):
            state[name][:, ours] = values[:, theirs]
        elif chosen is None or not name.startswith(("hsk.prior.", "hsk.policy.")):
            state[name].copy_(values)
    if chosen == "chunker" and not model.hsk.set_chunker():
        raise InputError(NO_CHUNKER)
    if chosen == "parser" or isinstance(chosen, Parser):
        model.hsk.set_parser(chosen if isinstance(chosen, Parser) else PARSER.load())

    analyzes = encoder.config.analyzes or options.analyze_texts or _needs_morphemes(prior)
    reading = dict.fromkeys(("reads_markup", "reads_hanja", "reads_notes"), True)
    config = TokenizerConfig.from_stored(vars(encoder.config) | reading | {"analyzes": analyzes})
    pieces, foreign = encoder.files[VOCABULARY_FILE].splitlines(), encoder.files.get(FOREIGN_FILE)
    return model, HSKTokenizer(pieces=pieces, foreign=foreign, **vars(config))
