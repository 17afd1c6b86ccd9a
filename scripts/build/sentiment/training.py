"""Train with three labels, and save a model of two whose logits are odds against the third.

The three heads learn apart: the probe with the meaning layers, then the network, then the lexicon.
The held-out rows weigh them.
"""

import json
import random
import re
import shutil
from pathlib import Path
from typing import cast
from unittest import mock

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional

from hsk_hf import HSKForSequenceClassification, HSKTokenizer, HSKTrainer, Recipe
from hsk_hf.inference import outputs_of
from hsk_hf.io.labels import Corpus
from hsk_hf.model.backbones import OnBase
from hsk_hf.model.batches import batches
from hsk_hf.model.heads import TEXT, LinearHeads, Novelty, Probe
from hsk_hf.model.priors import Chunker
from hsk_hf.model.quantization import set_input_ranges
from hsk_hf.presets import ON_BACKBONE
from hsk_hf.saving.loading import BASE, write_config
from hsk_hf.saving.locations import CONFIG, RESULTS, WEIGHTS
from hsk_hf.training import linear
from hsk_hf.training.calibration import FAMILIAR_SHARE
from hsk_hf.training.examples import encode
from hsk_hf.training.features import Features, read_frozen
from scripts.build.chunker import RANGE_TEXTS, input_ranges
from scripts.build.sentiment.generated import LABELS, NEGATIVE, NO_OPINION, POSITIVE
from scripts.build.sentiment.meaning import fine_tune
from scripts.build.sentiment.rows import Sources, split_rows
from scripts.runs import Place, dataset_of

# The most rows that the network, and the lexicon, take from each source.
NETWORK_ROWS = 8000
LEXICON_ROWS = {"shopping": 70_000, "films": 30_000, "rated films": 80_000, "written": 30_000}
# A clause of three words cannot spare a hidden one. The policy needs few of the steps.
SETTINGS = {"dropout": 0.2, "token_dropout": 0.04, "masked_steps": 0.95}
MIN_TEXTS = 6  # That hold an n-gram of the lexicon, which would otherwise be too large to ship.
# The tensors with a row for each label, and those with a column.
BY_ROW = re.compile(r"classifier\.(weight|bias)|logit_bias")
BY_COLUMN = re.compile(r"(lexicon|probe)\.weight")


def trained_sentiment(seed: int, place: Place) -> Path:
    """Return the folder of the finished model. A run that was stopped goes on."""
    learned, held = split_rows(place)
    run, folder = place.out / f"sentiment-three-{seed}", place.out / f"sentiment-{seed}"
    base = BASE.load()
    head = fine_tune(base, learned, place.out / "sentiment-meaning.pt")
    rows, scored = _corpus(learned, {}), _corpus(held, {})
    if not (run / RESULTS).exists():
        options = {"epochs": 1, "no_lexicon": True, "seed": seed, "resume": True}
        with mock.patch.dict(ON_BACKBONE["base"], SETTINGS):
            recipe = Recipe(dataset_of(rows), run, eval=dataset_of(scored), **options)
            _set_base(recipe.trainer_arguments["model"], base.state_dict(), rows.texts)
            trainer = HSKTrainer(**recipe.trainer_arguments)
            trainer.train()
            recipe.finish(trainer)
    model = HSKForSequenceClassification.from_pretrained(run)
    tokenizer = HSKTokenizer.from_pretrained(run)
    heads = _lexicon(model, tokenizer, _corpus(learned, LEXICON_ROWS), place.out)
    heads.probe = _probe(model, head)
    model.set_linear_heads({TEXT: heads})
    _weigh_heads(model, tokenizer, scored)
    _widen_familiar(model, tokenizer, [text for text, _ in held["written"]])
    shutil.copytree(run, folder, dirs_exist_ok=True)
    model.save_pretrained(folder)
    _fold_third_label(folder)
    return folder


def _corpus(sources: Sources, limits: dict[str, int]) -> Corpus:
    rows = [row for name in sources for row in sources[name][: limits.get(name, NETWORK_ROWS)]]
    texts, labels = zip(*random.Random(0).sample(rows, len(rows)), strict=True)
    return Corpus(list(texts), list(labels))


def _set_base(model: HSKForSequenceClassification, weights: dict, texts: list[str]) -> None:
    """Give the model the fine-tuned layers, and measure their inputs' ranges anew."""
    base, chunker = cast(OnBase, model.hsk.embeddings).base, cast(Chunker, model.hsk.prior)
    base.load_state_dict(weights)
    ranges = input_ranges(base, chunker, texts[:RANGE_TEXTS])
    changed = {name: x for name, x in ranges.items() if ".meaning." in name}
    model.config.input_ranges = (model.config.input_ranges or {}) | changed
    set_input_ranges(model.hsk, model.config.input_ranges)


def _probe(model: HSKForSequenceClassification, head: Tensor) -> Probe:
    """Return the meaning layers' head as a probe of all the views."""
    backbone = model.hsk.embeddings
    probe, stop = Probe(sum(backbone.view_sizes), len(LABELS)), backbone.novelty_size
    probe.weight[stop - len(head) : stop] = head[:, [LABELS.index(x) for x in model.config.labels]]
    return probe


def _lexicon(
    model: HSKForSequenceClassification, tokenizer: HSKTokenizer, rows: Corpus, folder: Path
) -> LinearHeads:
    """Fit the n-grams alone. Beside a probe that knows these rows, they would learn nothing."""
    labels = model.task.encode(rows.labels, model.config.labels)
    examples, every = encode(tokenizer, rows.texts, labels, folder), np.arange(len(labels))
    counts = read_frozen(model, examples, every.tolist(), examples.take(()), None, [TEXT])[0].counts
    targets = model.task.targets(torch.from_numpy(examples.labels), len(LABELS))[0]
    features = Features(counts, np.empty((len(every), 1, 0), np.float32))
    with mock.patch.object(linear, "MIN_TEXTS", MIN_TEXTS):
        regression = linear.Regression(model.task, features, targets, examples.copies, every, [])
    return regression.heads(regression.fit(every, targets, 0), 1)[TEXT]


def _weigh_heads(
    model: HSKForSequenceClassification, tokenizer: HSKTokenizer, held: Corpus
) -> None:
    """Fit each head's scale, and the biases. Unlike in training, "no opinion" stays rare."""
    logits = torch.empty(len(held.texts), len(LABELS), 3)
    with torch.no_grad():
        for rows, inputs in batches(list(tokenizer.text_encoder.encode_texts(held.texts))):
            tokens = model.hsk.embed(model.hsk.pack(**inputs))
            state = model.score(tokens, model.hsk.cut(tokens))
            logits[rows] = torch.stack([head.logits for head in state.heads], -1)
    labels = torch.tensor([model.config.labels.index(label) for label in held.labels])
    scales = torch.full((3,), 1 / 3, requires_grad=True)
    bias = torch.zeros(len(LABELS), requires_grad=True)
    optimizer = torch.optim.LBFGS([scales, bias], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        (value := functional.cross_entropy(logits @ scales + bias, labels)).backward()
        return value

    optimizer.step(loss)
    network, lexicon, probe = scales.tolist()
    model.network_scale *= network
    model.lexicon.weight *= lexicon
    cast(Probe, model.probe).weight *= probe
    model.logit_bias.copy_((bias - model.network_scale * model.classifier.bias).detach())


def _widen_familiar(
    model: HSKForSequenceClassification, tokenizer: HSKTokenizer, texts: list[str]
) -> None:
    """Let reviews of every field pass as familiar, and not only those of goods and films."""
    vectors = outputs_of(model, list(tokenizer.text_encoder.encode_texts(texts))).text_vectors
    novelty = cast(Novelty, model.novelty)
    novelty.whitening /= novelty(vectors).quantile(FAMILIAR_SHARE)


def _fold_third_label(folder: Path) -> None:
    """Subtract the third label's weights from the others'. Every head is linear in them."""
    config, weights = json.loads((folder / CONFIG).read_bytes()), load_file(folder / WEIGHTS)
    kept, third = (
        [config["label2id"][x] for x in names] for names in ((NEGATIVE, POSITIVE), (NO_OPINION,))
    )
    for name, values in weights.items():
        if BY_ROW.fullmatch(name):
            weights[name] = values[kept] - values[third]
        elif BY_COLUMN.fullmatch(name):
            weights[name] = (values[:, kept] - values[:, third]).contiguous()
    save_file(weights, folder / WEIGHTS, {"format": "pt"})
    labels = {"id2label": {"0": NEGATIVE, "1": POSITIVE}, "label2id": {NEGATIVE: 0, POSITIVE: 1}}
    write_config(folder, config | labels | {"detects_opinions": True})
