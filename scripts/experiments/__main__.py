"""Run the paper's experiments on any labelled file.

Each run leaves NAME-SEED.json under --out. The same command goes on after an interruption.
"""

import argparse
import dataclasses
import functools
import random
from pathlib import Path

from hsk_hf import HSKError
from hsk_hf.io.labels import read_corpus
from hsk_hf.io.readers import EVALUATION_SPLITS, TRAINING_SPLITS
from hsk_hf.options import ReadOptions
from hsk_hf.parsing.treebanks import read_phrases
from scripts.experiments.baselines import fitting, peers, translation
from scripts.experiments.baselines.tuning import tune
from scripts.experiments.trial import Trial, split
from scripts.experiments.variants import (
    BY_ANALYZER,
    BY_GRANULARITY,
    VARIANTS,
    score_variant,
    texts_per_second,
)
from scripts.runs import Figures, remember, summary

EXPERIMENTS = {
    "granularities": list(BY_GRANULARITY),
    "analyzers": list(BY_ANALYZER),
    "models": ["small", *fitting.NETWORKS, "svm", "fasttext", "teacher", "mt"],
    "paper": ["paper", "paper-one-rate"],
    "speeds": list(BY_GRANULARITY | BY_ANALYZER),
}
# Runs that need a model from the user, and the option that names it. They run once.
NEEDS = {"teacher": "teacher", "mt": "translator"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=EXPERIMENTS, help="speeds times the finished runs")
    parser.add_argument("data", help="labelled texts, as for hsk train")
    parser.add_argument("--test", help="default: a stratified slice of the data")
    parser.add_argument("--phrases", nargs="+", type=Path, default=[], help="gold phrases")
    parser.add_argument("--out", type=Path, default=Path("runs/experiments"))
    parser.add_argument("--only", nargs="+", metavar="RUN", help="default: all of the experiment")
    parser.add_argument("--seeds", nargs="+", type=int, help="default: 1 2 3 for models, else 1")
    parser.add_argument("--teacher", type=Path, help="a model from train_teacher.py")
    parser.add_argument("--translator", help="a Hugging Face model that translates from Korean")
    parser.add_argument("--max-steps", type=int, help="shortens the runs of HS-K, for a trial")
    parser.add_argument("--rows", type=int, help="train on a random draw of this many")
    parser.add_argument("--characters", type=int, help="read only this much of each text")
    parser.add_argument("--rates", nargs="+", type=float, help="for the baselines' networks")
    parser.add_argument("--text-column")
    parser.add_argument("--label-column")
    arguments = parser.parse_args()
    runs = EXPERIMENTS[arguments.experiment]
    possible = [name for name in runs if name not in NEEDS or getattr(arguments, NEEDS[name])]
    for name in arguments.only or ():
        if name not in runs:
            parser.error(f"{name} is not one of this experiment's runs: {', '.join(runs)}")
        if name not in possible:
            parser.error(f"{name} needs --{NEEDS[name]}")
    arguments.only = arguments.only or possible
    arguments.seeds = arguments.seeds or ([1, 2, 3] if arguments.experiment == "models" else [1])
    return arguments


def read_task(arguments: argparse.Namespace) -> Trial:
    reading = ReadOptions(text_column=arguments.text_column, label_column=arguments.label_column)
    corpus = read_corpus(arguments.data, reading, TRAINING_SPLITS)
    if arguments.test:
        test = read_corpus(arguments.test, reading, EVALUATION_SPLITS)
    else:
        corpus, test = split(corpus, seed=0)
    if arguments.rows and arguments.rows < len(corpus.texts):
        corpus = corpus.take(random.Random(0).sample(range(len(corpus.texts)), arguments.rows))
    corpus, test = (
        dataclasses.replace(part, texts=[text[: arguments.characters] for text in part.texts])
        for part in (corpus, test)
    )
    treebanks = {file.stem: read_phrases(file) for file in arguments.phrases}
    return Trial(corpus, test, treebanks, arguments.out)


def run(name: str, seed: int, trial: Trial, arguments: argparse.Namespace) -> Figures:
    if name in VARIANTS:
        return score_variant(name, trial, seed, arguments.max_steps)
    if name == "svm":
        return peers.score_svm(trial.corpus, trial.test)
    if name == "teacher":
        return peers.score_teacher(trial, arguments.teacher)
    if name == "mt":
        return translation.score_translation(trial, arguments.translator)
    is_network = name in fitting.NETWORKS
    prepare = functools.partial(fitting.fit_network, name) if is_network else peers.fit_fasttext
    rates = (arguments.rates or fitting.LEARNING_RATES) if is_network else peers.FASTTEXT_RATES
    first = arguments.seeds[0]  # It picks the rate for the others.
    tuned = None if seed == first else figures_of(name, first, trial, arguments)["learning_rate"]
    return tune(prepare(trial, seed), rates if tuned is None else [tuned])


def figures_of(name: str, seed: int, trial: Trial, arguments: argparse.Namespace) -> Figures:
    return remember(trial.out / f"{name}-{seed}.json", run, name, seed, trial, arguments)


def time_runs(trial: Trial, names: list[str], seed: int) -> Figures:
    return {name: texts_per_second(trial.out / f"{name}-{seed}", trial) for name in names}


def main() -> None:
    arguments = parse_arguments()
    trial, first = read_task(arguments), arguments.seeds[0]
    if arguments.experiment == "speeds":
        path = trial.out / f"speeds-{first}.json"
        print(f"texts/s: {summary([remember(path, time_runs, trial, arguments.only, first)])}")
        return
    results: dict[str, list[Figures]] = {name: [] for name in arguments.only}
    for seed in arguments.seeds:  # Outermost, since the networks share a seed's tokens and vectors.
        for name in arguments.only:
            if seed == first or name not in ("svm", *NEEDS):
                results[name].append(figures_of(name, seed, trial, arguments))
    for name, found in results.items():
        print(f"{name}: {summary(found)}")


if __name__ == "__main__":
    try:
        main()
    except HSKError as error:
        raise SystemExit(f"error: {error}") from error
