"""HS-K in the experiments: each preset, granularity and analyser."""

import contextlib
import json
import statistics
import time
from pathlib import Path
from typing import Any

from hsk_hf import HSKTrainer, Recipe
from hsk_hf.config import DEFAULT_ANALYZER
from hsk_hf.evaluation import evaluate_labels, score_phrases
from hsk_hf.inference import classify, outputs_of
from hsk_hf.saving.loading import load
from hsk_hf.text.analyzers import ANALYZERS
from hsk_hf.text.tokenizer import GRANULARITIES, SUBWORD
from hsk_hf.training.card import EXAMPLES
from hsk_hf.training.recipe import FinishedError
from scripts.experiments.trial import Trial
from scripts.runs import Figures, dataset_of, network_macro_f1

# The default, "small", stands for subwords and for Kkma.
BY_GRANULARITY = {
    "small" if name == SUBWORD else name: {"granularity": name} for name in GRANULARITIES
}
BY_ANALYZER = {
    "small" if name == DEFAULT_ANALYZER else name: {"analyzer": name} for name in ANALYZERS
}
# As in the paper, every variant starts from nothing.
VARIANTS: dict[str, dict[str, Any]] = {
    name: options | {"base": "none", "prior": "treebank"}
    for name, options in (BY_GRANULARITY | BY_ANALYZER).items()
} | {name: {"preset": "paper"} for name in ("paper", "paper-one-rate")}
# What a variant changes in the trainer's arguments. The paper has one rate for all layers.
ARGUMENTS = {"paper-one-rate": {"learning_rate": 0.005, "layer_damping": 1.0, "adam_epsilon": 1e-8}}
TIMED_TEXTS, WARM_UP_TEXTS = 3000, 1000


def score_variant(name: str, trial: Trial, seed: int, max_steps: int | None) -> Figures:
    folder = trial.out / f"{name}-{seed}"
    began = time.process_time()
    with contextlib.suppress(FinishedError):
        options = VARIANTS[name] | {"seed": seed, "max_steps": max_steps, "resume": True}
        recipe = Recipe(dataset_of(trial.corpus), folder, **options)
        vars(recipe.trainer_arguments["args"]).update(ARGUMENTS.get(name, {}))
        trainer = HSKTrainer(**recipe.trainer_arguments)
        trainer.train()
        recipe.finish(trainer)
    figures: Figures = {"cpu_seconds": time.process_time() - began}
    model, tokenizer = load(folder)
    examples = list(tokenizer.encode_texts(trial.test.texts))
    lexicons = [lexicon.weight for lexicon, _ in model.linear_heads().values()]
    figures |= {
        "parameters": sum(x.numel() for x in (*model.parameters(), *lexicons)),
        "vocabulary": len(tokenizer.pieces),
        "tokens_per_text": statistics.fmean(len(one["input_ids"]) for one in examples),
        "examples": [document.to_dict() for document in classify(model, tokenizer, EXAMPLES)],
    }
    for treebank, sentences in trial.treebanks.items():
        found = classify(model, tokenizer, (sentence.text for sentence in sentences))
        figures[f"{treebank}_span_f1"] = score_phrases(found, sentences)["span_f1"]
    if "preset" in VARIANTS[name]:
        figures["history"] = json.loads((folder / "results.json").read_bytes())["history"]
        return figures | trial.score(outputs_of(model, examples).logits.numpy(), trial.test)
    scores = evaluate_labels(model, tokenizer, trial.test)
    figures |= {key: scores[key] for key in ("accuracy", "macro_f1")}
    return figures | {"network_macro_f1": network_macro_f1(model, tokenizer, trial.test)}


def texts_per_second(folder: Path, trial: Trial) -> float:
    """From raw text to label and phrases, once the analyser has warmed up on other texts."""
    model, tokenizer = load(folder)
    list(classify(model, tokenizer, trial.corpus.texts[:WARM_UP_TEXTS]))
    began = time.perf_counter()
    done = list(classify(model, tokenizer, trial.test.texts[:TIMED_TEXTS]))
    return len(done) / (time.perf_counter() - began)
