"""All that is done once before the first step: vocabulary, examples, GloVe and the prior."""

import copy
import itertools
import random
from dataclasses import dataclass
from typing import Any

import torch

from hsk_hf.configuration_hsk import HSKConfig
from hsk_hf.modeling_hsk import HSKForSequenceClassification
from hsk_hf.nn.lexicon import Lexicon
from hsk_hf.options import TrainOptions
from hsk_hf.phrases.fitting import fit_prior
from hsk_hf.text.analyzers.jvm import stop_workers
from hsk_hf.text.cache import analyze_cached
from hsk_hf.tokenization_hsk import HSKTokenizer
from hsk_hf.tokens.batches import NO_LABEL, Example
from hsk_hf.tokens.wordpiece import train_vocabulary
from hsk_hf.training.examples import encode
from hsk_hf.training.glove import train_glove
from hsk_hf.training.recipe.inputs import Inputs
from hsk_hf.training.recipe.presets import PRESETS

# Without a teacher, unlabelled texts train only the policy. This many tokens per labelled one
# are enough for that; the vocabulary and GloVe get them all.
UNLABELED_SHARE = 0.25


@dataclass
class Prepared:
    model: HSKForSequenceClassification
    tokenizer: HSKTokenizer
    training: list[Example]
    validation: list[Example]
    lexicon: Lexicon  # What the model that the run continues from had learned.


def prepare(inputs: Inputs, options: TrainOptions, device: torch.device) -> Prepared:
    torch.manual_seed(options.seed)
    ids = {name: index for index, name in enumerate(inputs.classes)}
    tokenizer = inputs.base[1] if inputs.base else _train_tokenizer(inputs)
    examples = encode(tokenizer, inputs.corpus.texts, map(ids.__getitem__, inputs.corpus.labels))
    training, validation = (
        [examples[row] for row in rows] for rows in (inputs.training, inputs.validation)
    )
    unlabeled = encode(tokenizer, inputs.unlabeled, [NO_LABEL] * len(inputs.unlabeled))
    prior = "custom" if isinstance(inputs.prior, list) else inputs.prior
    labels = {"id2label": dict(enumerate(inputs.classes)), "label2id": ids}
    lexicon = Lexicon(0, len(ids))
    if inputs.base:
        model, lexicon = _continue_from(inputs.base[0], labels, prior)
    else:
        settings = {**PRESETS[options.preset].config, **labels, "prior": prior}
        config = HSKConfig(vocab_size=tokenizer.vocab_size, analyzer=inputs.analyzer, **settings)
        model = HSKForSequenceClassification(config)
        texts = [example["input_ids"] for example in (*training, *unlabeled)]
        vectors = train_glove(texts, config.vocab_size, config.embedding_size, options.seed)
        model.hsk.embeddings.pieces.weight.data.copy_(vectors)
    if isinstance(inputs.prior, list):
        fitted = fit_prior(inputs.prior, inputs.analyzer, options.seed)
        model.hsk.prior.load_state_dict(fitted.state_dict())
    if options.teacher is None:
        training += _sample(unlabeled, UNLABELED_SHARE * count_tokens(training), options.seed)
    else:
        from hsk_hf.training.recipe.teacher import teacher_logits  # Slow to import.

        taught = inputs.corpus.take(inputs.training).texts + inputs.unlabeled
        logits = teacher_logits(options.teacher, taught, inputs.classes, device)
        pairs = zip(training + unlabeled, logits, strict=True)
        training = [{**example, "teacher_logits": row} for example, row in pairs]
    stop_workers()
    return Prepared(model, tokenizer, training, validation, lexicon)


def count_tokens(examples: list[Example]) -> int:
    return sum(len(example["input_ids"]) for example in examples)


def _train_tokenizer(inputs: Inputs) -> HSKTokenizer:
    held, analyzer = set(inputs.validation), inputs.analyzer
    rows = enumerate(analyze_cached(inputs.corpus.texts, analyzer))
    labelled = (one for row, one in rows if row not in held)
    analyses = itertools.chain(labelled, analyze_cached(inputs.unlabeled, analyzer))
    pieces = train_vocabulary(analyses, granularity=inputs.granularity)
    return HSKTokenizer(pieces=pieces, analyzer=analyzer, granularity=inputs.granularity)


def _sample(examples: list[Example], tokens: float, seed: int) -> list[Example]:
    shuffled = random.Random(seed).sample(examples, len(examples))
    before = itertools.accumulate((len(example["input_ids"]) for example in shuffled), initial=0)
    return [example for example, spent in zip(shuffled, before, strict=False) if spent < tokens]


@torch.no_grad()
def _continue_from(
    base: HSKForSequenceClassification, labels: dict[str, Any], prior: str | None
) -> tuple[HSKForSequenceClassification, Lexicon]:
    """Keep the network, and all that was learned about the labels that the new data shares."""
    config = copy.deepcopy(base.config)
    config.update({**labels, "lexicon_size": 0, "prior": prior or config.prior})
    model = HSKForSequenceClassification(config)
    fresh = ("prior.", "policy.") if prior else ()
    kept = {name: x for name, x in base.hsk.state_dict().items() if not name.startswith(fresh)}
    model.hsk.load_state_dict(kept, strict=False)
    old_ids: Any = base.config.label2id
    shared = [(new, old_ids[name]) for name, new in labels["label2id"].items() if name in old_ids]
    lexicon = Lexicon(len(base.lexicon.keys) if shared else 0, config.num_labels)
    for new, old in shared:
        model.classifier.weight[new] = base.classifier.weight[old]
        model.classifier.bias[new] = base.classifier.bias[old]
        lexicon.weight[:, new] = base.lexicon.weight[:, old]
    if shared:
        lexicon.keys, lexicon.salience = base.lexicon.keys, base.lexicon.salience
    return model, lexicon
