"""Train and score the paper's baselines, all with one loop."""

import copy
import functools
import math
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from tqdm.auto import trange

from hsk_hf.model.batches import Example, batches
from hsk_hf.parsing.scores import phrase_scores
from hsk_hf.parsing.treebanks import GoldSentence
from hsk_hf.text.analysis import analyze_cached
from hsk_hf.training.settings import BATCH_TOKENS, MIN_STEPS_PER_EPOCH
from scripts.experiments.baselines import networks, structured
from scripts.experiments.baselines.tuning import Fitted
from scripts.experiments.trial import Trial, paper_inputs, split
from scripts.runs import Figures

NETWORKS: dict[str, Callable[..., networks.Network]] = {
    "cnn": networks.CNN,
    "lstm": networks.LSTM,
    "bi-lstm": networks.BiLSTM,
    "t-blstm-cnn": networks.TopicBiLSTMCNN,
    "id-lstm": structured.IDLSTM,
    "hs-lstm": structured.HSLSTM,
}
LEARNING_RATES = (0.001, 0.003, 0.01)
EPOCHS = 4


@functools.lru_cache(maxsize=1)
def _topics(trial: Trial, seed: int) -> torch.Tensor:
    inputs = paper_inputs(trial, seed)
    return networks.topic_vectors(list(inputs.examples), inputs.tokenizer.vocab_size, seed)


def fit_network(name: str, trial: Trial, seed: int) -> Callable[[float], Fitted]:
    """Prepare the inputs, and return what trains the network at a given learning rate."""
    inputs, (_, validation) = paper_inputs(trial, seed), split(trial.corpus, seed)
    vectors = inputs.model.get_input_embeddings().state_dict()["weight"]
    training, held = list(inputs.examples), list(inputs.validation)
    extra = [_topics(trial, seed)] if name == "t-blstm-cnn" else []

    def validate(network: networks.Network) -> float:
        return trial.score(logits_of(network, held), validation)["macro_f1"]

    def fit(learning_rate: float) -> Fitted:
        torch.manual_seed(seed)
        network = NETWORKS[name](vectors, len(trial.classes), *extra)
        best = train(network, training, learning_rate, validate, random.Random(seed))
        return Fitted(best, lambda: _test(network, inputs.tokenizer, trial))

    return fit


def train(
    network: networks.Network,
    examples: Sequence[Example],
    learning_rate: float,
    validate: Callable[[networks.Network], float],
    draw: random.Random,
) -> float:
    """Adam with a linear decay. Keeps the best epoch, and returns its validation score."""
    optimizer = torch.optim.Adam(network.parameters(), learning_rate, fused=True)
    tokens = sum(len(example["input_ids"]) for example in examples)
    best, kept = -math.inf, {}
    for epoch in trange(EPOCHS, desc=f"{type(network).__name__} at {learning_rate}", delay=2):
        network.train()
        shuffled = draw.sample(examples, len(examples))
        steps = list(batches(shuffled, min(BATCH_TOKENS, tokens // MIN_STEPS_PER_EPOCH)))
        for step, (rows, batch) in enumerate(draw.sample(steps, len(steps))):
            progress = (epoch + step / len(steps)) / EPOCHS
            optimizer.param_groups[0]["lr"] = learning_rate * (1 - progress)
            labels = torch.tensor([shuffled[row]["labels"] for row in rows])
            network.loss(batch, labels, progress).backward()
            optimizer.step()
            optimizer.zero_grad()
        if (epoch + 1) / EPOCHS > network.ready_after and (score := validate(network)) > best:
            best, kept = score, copy.deepcopy(network.state_dict())
    network.load_state_dict(kept)
    return best


@torch.no_grad()
def logits_of(network: networks.Network, examples: Sequence[Example]) -> np.ndarray:
    network.eval()
    rows, logits = zip(*((rows, network(batch)) for rows, batch in batches(examples)), strict=True)
    return torch.cat(logits).numpy()[np.argsort(np.concatenate(rows))]


def _test(network: networks.Network, tokenizer: Any, trial: Trial) -> Figures:
    examples = list(map(tokenizer.encode_analysis, analyze_cached(trial.test.texts)))
    figures = trial.score(logits_of(network, examples), trial.test)
    figures["parameters"] = sum(weights.numel() for weights in network.parameters())
    if isinstance(network, structured.HSLSTM):
        for name, sentences in trial.treebanks.items():
            figures[f"{name}_span_f1"] = _span_f1(network, tokenizer, sentences)
    return figures


@torch.no_grad()
def _span_f1(
    network: structured.HSLSTM, tokenizer: Any, sentences: Sequence[GoldSentence]
) -> float:
    analyses = analyze_cached([sentence.text for sentence in sentences])
    examples = [tokenizer.encode_analysis(one, offsets=True) for one in analyses]
    ours, gold = [], []
    for rows, batch in batches(examples):
        for row, ends in zip(rows, network.play(network.embed(batch), batch).actions, strict=True):
            stops = examples[row]["offset_mapping"][ends.numpy().nonzero()[0], 1]
            ours.append(sentences[row].flags(set(stops.tolist())))
            gold.append(sentences[row].ends)
    return phrase_scores(ours, gold)["span_f1"]
