"""All that is done once before the first step: vocabulary, examples, GloVe and the prior."""

import copy
import itertools
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from hsk_hf.config import FORMAT_VERSION
from hsk_hf.configuration_hsk import HSKConfig
from hsk_hf.modeling_hsk import HSKForSequenceClassification
from hsk_hf.nn.heads.lexicon import Lexicon
from hsk_hf.nn.parser import Parser
from hsk_hf.saving.parts import PARSER
from hsk_hf.text.analyzers.jvm import stop_workers
from hsk_hf.text.cache import analyze_cached
from hsk_hf.tokenization_hsk import HSKTokenizer
from hsk_hf.tokens.wordpiece import PAD, UNK, train_vocabulary
from hsk_hf.training.classifier.inputs import Inputs
from hsk_hf.training.classifier.linear import Fit
from hsk_hf.training.classifier.presets import Preset
from hsk_hf.training.classifier.rehearsal import trainable_state
from hsk_hf.training.examples import Examples, encode
from hsk_hf.training.glove import train_glove
from hsk_hf.training.options import TrainOptions
from hsk_hf.training.parser.adaptation import adapt

# Without a teacher, unlabelled texts train only the policy. This many tokens per labelled one
# are enough for that; the vocabulary and GloVe get them all.
UNLABELED_SHARE = 0.25
MAX_GLOVE_TOKENS = 5_000_000


@dataclass
class Start:
    """What the first process hands to the others."""

    model: HSKForSequenceClassification
    tokenizer: HSKTokenizer
    preset: Preset
    examples: Examples  # The corpus's rows, and then the unlabelled texts.
    training: list[int]  # Of those.
    validation: list[int]
    earlier: Fit | None  # The linear parts of the model that the run continues from.
    weights: dict[str, Tensor]  # The untrained ones, where cross-validation will need them.


def make_start(
    inputs: Inputs, options: TrainOptions, device: torch.device, scratch: Path | None = None
) -> Start:
    prior = _prior(inputs, options.seed)
    torch.manual_seed(options.seed)
    corpus, labelled = inputs.corpus, len(inputs.corpus.texts)
    tokenizer = inputs.earlier[1] if inputs.earlier else _new_tokenizer(inputs)
    labels = corpus.task.encode([*corpus.labels, *[None] * len(inputs.unlabeled)], inputs.classes)
    examples = encode(tokenizer, corpus.texts + inputs.unlabeled, labels, scratch)
    unlabeled = list(range(labelled, len(examples)))
    settings: dict[str, Any] = {
        "id2label": dict(enumerate(inputs.classes)),
        "problem_type": corpus.task.problem_type,
    }
    if isinstance(prior, Parser):
        settings |= {"prior": "parser", "parser_shape": prior.shape}
    elif prior is not None:
        settings |= {"prior": prior, "parser_shape": None}
    if inputs.earlier:
        model, earlier = _continue_from(inputs.earlier[0], settings)
    else:
        seen = examples.take(inputs.training + unlabeled)
        model, earlier = _new_model(inputs, tokenizer, settings, seen, options.seed), None
    if isinstance(prior, Parser):
        model.hsk.prior.parser.load_state_dict(prior.state_dict())
    if options.teacher is None:
        tokens = UNLABELED_SHARE * examples.lengths[inputs.training].sum()
        unlabeled = _sample(unlabeled, examples, tokens, options.seed)
    else:
        from hsk_hf.training.classifier.teacher import teacher_logits  # Slow to import.

        texts = corpus.texts + inputs.unlabeled
        examples.teacher_logits = teacher_logits(options.teacher, texts, inputs.classes, device)
    stop_workers()
    if model.config.prior == "parser":
        examples.remember_prior(model.hsk.prior.to(device), device)
        model.cpu()
    weights = trainable_state(model) if len(inputs.splits) > 1 else {}
    rows = inputs.training + unlabeled, inputs.validation
    return Start(model, tokenizer, inputs.preset, examples, *rows, earlier, weights)


def _prior(inputs: Inputs, seed: int) -> str | Parser | None:
    if isinstance(inputs.prior, list):
        # Its weights are in the checkpoint.
        return "custom" if inputs.resumes_format_1 else adapt(PARSER.load(), inputs.prior, seed)[0]
    return PARSER.load() if inputs.prior == "parser" else inputs.prior


def _new_tokenizer(inputs: Inputs) -> HSKTokenizer:
    held, analyzer = set(inputs.validation), inputs.analyzer
    if inputs.foundation.foreign is not None:
        return HSKTokenizer(pieces=[PAD, UNK], analyzer=analyzer, foreign=inputs.foundation.foreign)
    rows = enumerate(analyze_cached(inputs.corpus.texts + inputs.unlabeled, analyzer))
    analyses = (one for row, one in rows if row not in held)
    return HSKTokenizer(
        pieces=train_vocabulary(analyses, granularity=inputs.granularity),
        analyzer=analyzer,
        granularity=inputs.granularity,
        format_version=1 if inputs.resumes_format_1 else FORMAT_VERSION,
    )


def _new_model(
    inputs: Inputs, tokenizer: HSKTokenizer, settings: dict[str, Any], texts: Examples, seed: int
) -> HSKForSequenceClassification:
    settings = inputs.preset.config | inputs.foundation.config | settings
    if inputs.resumes_format_1:
        settings |= {"evidence_size": 0, "sentence_cuts": False}
    config = HSKConfig(vocab_size=tokenizer.vocab_size, analyzer=inputs.analyzer, **settings)
    model = HSKForSequenceClassification(config)
    model.hsk.embeddings.load_state_dict(inputs.foundation.weights, strict=False)
    if inputs.foundation.foreign is None:
        ids = [one["input_ids"].copy() for one in texts.take(texts.sample(MAX_GLOVE_TOKENS, seed))]
        vectors = train_glove(ids, config.vocab_size, config.embedding_size, seed)
        model.hsk.embeddings.pieces.weight.data.copy_(vectors)
    return model


def _sample(rows: list[int], examples: Examples, tokens: float, seed: int) -> list[int]:
    shuffled = random.Random(seed).sample(rows, len(rows))
    before = itertools.accumulate(examples.lengths[shuffled], initial=0)
    return [row for row, spent in zip(shuffled, before, strict=False) if spent < tokens]


@torch.no_grad()
def _continue_from(
    old: HSKForSequenceClassification, settings: dict[str, Any]
) -> tuple[HSKForSequenceClassification, Fit | None]:
    """Keep the network, and all that was learned about the labels that the new data shares."""
    config = copy.deepcopy(old.config)
    config.update({**settings, "format_version": FORMAT_VERSION})
    model = HSKForSequenceClassification(config)
    model.reset_head()
    fresh = ("prior.", "policy.") if "prior" in settings else ()
    kept = {name: x for name, x in old.hsk.state_dict().items() if not name.startswith(fresh)}
    model.hsk.load_state_dict(kept, strict=False)
    if model.keeper is not None and old.keeper is not None:
        model.keeper.load_state_dict(old.keeper.state_dict())
    shared = [name for name in config.labels if name in old.config.labels]
    if not shared:
        return model, None
    ours, theirs = ([one.labels.index(name) for name in shared] for one in (config, old.config))
    model.classifier.weight[ours] = old.classifier.weight[theirs]
    model.classifier.bias[ours] = old.classifier.bias[theirs]
    lexicon = Lexicon(len(old.lexicon.keys), config.num_labels)
    lexicon.keys, lexicon.salience = old.lexicon.keys, old.lexicon.salience
    lexicon.weight[:, ours], lexicon.scale = old.lexicon.weight[:, theirs], old.lexicon.scale
    probe = torch.zeros(sum(model.hsk.embeddings.view_sizes), config.num_labels)
    if old.probe is not None:
        probe[:, ours] = old.probe.weight[:, theirs]
    return model, Fit(lexicon, probe, torch.zeros(config.num_labels))
