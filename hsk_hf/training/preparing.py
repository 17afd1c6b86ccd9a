"""Step 3: all that is done once before training: vocabulary, examples, GloVe and the prior."""

import copy
import dataclasses
import itertools
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hsk_hf.config import FOREIGN_FILE, VOCABULARY_FILE, ModelConfig
from hsk_hf.configuration_hsk import HSKConfig
from hsk_hf.inference import outputs_in_chunks
from hsk_hf.io.labels import Corpus
from hsk_hf.model.heads import Lexicon
from hsk_hf.model.hsk import Classifier
from hsk_hf.model.parser import Parser
from hsk_hf.modeling_hsk import HSKForSequenceClassification
from hsk_hf.parsing.corrections import CORRECTED
from hsk_hf.parsing.training import adapt
from hsk_hf.saving import digests
from hsk_hf.saving.loading import PARSER
from hsk_hf.text.analyzers.jvm import stop_workers
from hsk_hf.text.answers import common_scripts
from hsk_hf.text.encoding import PAD, UNK
from hsk_hf.text.tokenizer import TextEncoder, learn_pieces
from hsk_hf.text.words import checksums
from hsk_hf.tokenization_hsk import HSKTokenizer
from hsk_hf.training.examples import Examples, encode, most_passages, passages
from hsk_hf.training.glove import train_glove
from hsk_hf.training.guessing import Guesser
from hsk_hf.training.inputs import Inputs
from hsk_hf.training.linear import Fit
from hsk_hf.training.settings import Preset
from hsk_hf.training.splits import Splits
from hsk_hf.training.teacher import teacher_logits

# Without a teacher, unlabelled texts train only the policy. This many tokens per labelled one
# are enough for that; the vocabulary and GloVe get them all.
UNLABELED_SHARE = 0.25
MAX_GLOVE_TOKENS = 5_000_000


@dataclass(frozen=True)
class Prepared:
    """What the first process hands to the others. Training works on copies of the models."""

    model: HSKForSequenceClassification
    fold_model: HSKForSequenceClassification  # The same, unless the splits are `from_scratch`.
    tokenizer: HSKTokenizer
    preset: Preset
    examples: Examples  # The corpus's rows, and then the unlabelled and the replayed texts.
    unlabeled: list[int]  # Those of the latter that train the policy alone.
    taught: list[int]  # Those that have targets, from a teacher or by replay. None is scored.
    earlier: Fit | None  # The linear heads of the model that --from names.
    most_passages: int | None  # Of one text, if the network cannot afford them all.
    guesser: Guesser | None  # Labels unlabelled texts for the linear heads.


def prepare(
    inputs: Inputs, splits: Splits, device: torch.device, scratch: Path | None = None
) -> Prepared:
    options, corpus, prior = inputs.options, inputs.corpus, _prior(inputs)
    torch.manual_seed(options.seed)
    texts, tokenizer = corpus.texts + inputs.unlabeled, _tokenizer(inputs, splits)
    cells = [*corpus.labels, *[None] * len(inputs.unlabeled)]
    unlabeled, taught = list(range(len(corpus.texts), len(texts))), []
    if inputs.earlier and not set(inputs.classes) <= set(corpus.classes):
        made_up, names = replay(*inputs.earlier, corpus, options.seed)
        taught = list(range(len(texts), len(texts) + len(made_up)))
        texts, cells = texts + made_up, cells + names
    labels = corpus.task.encode(cells, inputs.classes)
    examples = encode(tokenizer, texts, labels, scratch)
    stop_workers()
    learned = np.unique(checksums(corpus.texts[: inputs.own_rows]))
    if inputs.earlier and inputs.earlier[0].training_checksums is not None:
        learned = np.union1d(learned, inputs.earlier[0].training_checksums)
    settings: dict[str, Any] = _settings(inputs, tokenizer, prior) | {
        "checksum_count": len(learned),
        "value_offset": corpus.task.value_offset(labels),
    }
    model = fold_model = HSKForSequenceClassification(HSKConfig(**settings))
    model.training_checksums = torch.from_numpy(learned).int()
    model.hsk.embeddings.load_state_dict(inputs.pretrained.weights, strict=False)
    most = most_passages(examples.take(splits.training), inputs.preset.passage_tokens)
    if (splits.from_scratch or not inputs.earlier) and not model.hsk.embeddings.own_tokenizer:
        read = examples.take(splits.training + unlabeled)
        _start_from_glove(model, passages(read, most) if most else read, options.seed)
    if isinstance(prior, Parser):
        model.get_submodule("hsk.prior.parser").load_state_dict(prior.state_dict(), strict=False)
    if inputs.earlier:
        model = _continued(fold_model, inputs.earlier[0], keeps_prior=prior is None)
    if splits.from_scratch:
        frozen = {name for name, x in model.named_parameters() if not x.requires_grad}
        kept = frozen | {name for name, _ in model.named_buffers()}
        fold_model.load_state_dict(
            {k: x for k, x in model.state_dict().items() if k in kept}, strict=False
        )
    if options.teacher is None:
        tokens = UNLABELED_SHARE * examples.lengths[splits.training].sum()
        unlabeled = _sample(unlabeled, examples, tokens, options.seed)
    else:
        examples.teacher_logits = teacher_logits(options.teacher, texts, inputs.classes, device)
        unlabeled, taught = [], unlabeled + taught
    if model.config.prior == "parser":
        parts = passages(examples, most) if most else examples
        examples = examples.with_prior(model.hsk.to(device), device, parts)
        model.cpu()
    earlier = _linear_heads(inputs.earlier[0], inputs.classes) if inputs.earlier else None
    fold_model = fold_model if splits.from_scratch else model
    return Prepared(
        *(model, fold_model, tokenizer, inputs.preset, examples, unlabeled, taught, earlier, most),
        guesser=Guesser.of(inputs),
    )


def _prior(inputs: Inputs) -> str | Parser | None:
    if isinstance(inputs.prior, list):
        return adapt(PARSER.load(), inputs.prior, inputs.options.seed)[0]
    return PARSER.load() if inputs.prior == "parser" else inputs.prior


def _parser_shape(inputs: Inputs, parser: Parser) -> dict[str, Any]:
    """A parser whose encoder is the base's own reads that one's states."""
    earlier = inputs.earlier and inputs.earlier[0].hsk.embeddings.state_dict()
    of_base = earlier or inputs.pretrained.weights
    own = parser.encoder.state_dict(prefix="base.encoder.") if parser.encoder else {}
    is_same = all(name in of_base and torch.equal(x, of_base[name]) for name, x in own.items())
    shape = {name: value for name, value in parser.shape.items() if name != CORRECTED}
    return shape | ({"shares_encoder": True} if own and is_same else {})


def _tokenizer(inputs: Inputs, splits: Splits) -> HSKTokenizer:
    config, pieces, foreign = inputs.tokenizer, [PAD, UNK], inputs.pretrained.tokenizer
    if inputs.earlier:
        files = inputs.earlier[1].files
        pieces, foreign = files[VOCABULARY_FILE].splitlines(), files.get(FOREIGN_FILE)
    elif foreign is None:
        held, texts = set(splits.validation), inputs.corpus.texts + inputs.unlabeled
        pieces = learn_pieces([text for row, text in enumerate(texts) if row not in held], config)
    return HSKTokenizer(pieces=pieces, foreign=foreign, **dataclasses.asdict(config))


def _settings(
    inputs: Inputs, tokenizer: HSKTokenizer, prior: str | Parser | None
) -> dict[str, Any]:
    settings = inputs.preset.config | inputs.pretrained.config
    if inputs.earlier:
        fitted = ("lexicon_size", "probe_size", "novelty_size", "thresholds", "value_range")
        usual = vars(ModelConfig())
        settings = vars(inputs.earlier[0].config) | {
            name: usual[name] for name in (*fitted, "uses_packaged_weights")
        }
    if prior is not None:
        shape = _parser_shape(inputs, prior) if isinstance(prior, Parser) else None
        settings |= {"prior": "parser" if shape else prior, "parser_shape": shape}
    scripts = common_scripts(inputs.corpus.texts[: inputs.own_rows])
    return settings | {
        "vocab_size": tokenizer.vocab_size,
        "analyzer": tokenizer.analyzer,
        "id2label": dict(enumerate(inputs.classes)),
        "problem_type": inputs.corpus.task.problem_type,
        "label_separator": inputs.corpus.separator,
        "scripts": sorted({*scripts, *(settings.get("scripts") or ())}),
        "digests": digests.of_vocabulary(tokenizer.text_encoder),
    }


def _start_from_glove(model: Classifier, texts: Examples, seed: int) -> None:
    ids = [one["input_ids"].copy() for one in texts.take(texts.sample(MAX_GLOVE_TOKENS, seed))]
    weight = model.hsk.embeddings.pieces.weight
    weight.data.copy_(train_glove(ids, len(weight), weight.shape[1], seed))


def _sample(rows: list[int], examples: Examples, tokens: float, seed: int) -> list[int]:
    shuffled = random.Random(seed).sample(rows, len(rows))
    before = itertools.accumulate(examples.lengths[shuffled], initial=0)
    return [row for row, spent in zip(shuffled, before, strict=False) if spent < tokens]


@torch.no_grad()
def _continued(
    new: HSKForSequenceClassification, old: Classifier, keeps_prior: bool
) -> HSKForSequenceClassification:
    """Return a copy of `new` with the old network, and its head's rows for the shared labels."""
    model, replaced = copy.deepcopy(new), () if keeps_prior else ("hsk.prior.", "hsk.policy.")
    kept = {
        name: values
        for name, values in old.state_dict().items()
        if name.startswith("hsk.") and not name.startswith(replaced)
    }
    model.load_state_dict(kept, strict=False)
    ours, theirs = _shared(model.config.labels, old)
    model.classifier.weight[ours] = old.classifier.weight[theirs]
    model.classifier.bias[ours] = old.classifier.bias[theirs]
    return model


def _linear_heads(old: Classifier, labels: list[str]) -> Fit | None:
    ours, theirs = _shared(labels, old)
    lexicon = Lexicon(len(old.lexicon.keys), len(labels))
    lexicon.keys = old.lexicon.keys
    lexicon.salience = old.lexicon.salience
    lexicon.scale = old.lexicon.scale
    lexicon.weight[:, ours] = old.lexicon.weight[:, theirs]
    probe = torch.zeros(sum(old.hsk.embeddings.view_sizes), len(labels))
    if old.probe is not None:
        probe[:, ours] = old.probe.weight[:, theirs]
    return Fit(lexicon, probe, torch.zeros(len(labels))) if ours else None


def _shared(labels: list[str], old: Classifier) -> tuple[list[int], list[int]]:
    """Return the indices, in `labels` and in the old model, of the labels that both have."""
    ours = [at for at, name in enumerate(labels) if name in old.config.label2id]
    return ours, [old.config.label2id[labels[at]] for at in ours]


MAX_WORDS, WORDS_PER_LABEL, WORDS_PER_TEXT = 8000, 300, 5
MIN_ROWS, MAX_ROWS = 50, 500  # For each label.


def replay(
    model: Classifier, tokenizer: TextEncoder, corpus: Corpus, seed: int
) -> tuple[list[str], list[Any]]:
    """Return texts and labels. A text joins words of the vocabulary that have its label.

    The labels that the corpus has get such rows too, or being made up would itself be a cue.
    """
    pieces = [piece.lstrip("▁") for piece in tokenizer.pieces]
    words = [one for one in pieces if one.isalpha() and len(one) > 1][:MAX_WORDS] or pieces[2:]
    logits = torch.cat([one.logits for one in outputs_in_chunks(model, tokenizer, words)])
    count = min(max(len(corpus.texts) // max(len(corpus.classes), 1), MIN_ROWS), MAX_ROWS)
    size = min(len(words) // (2 * logits.shape[1]) + 1, WORDS_PER_LABEL)
    draw, texts, names = random.Random(seed), [], []
    for index, name in enumerate(model.config.labels):
        margins = model.task.margin(logits, torch.full((len(words),), index))
        own = [words[at] for at in margins.topk(size).indices]
        texts += [" ".join(draw.choices(own, k=WORDS_PER_TEXT)) for _ in range(count)]
        names += [[name]] * count
    return texts, model.task.read(names)
