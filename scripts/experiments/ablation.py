"""What the phrases, the prior and policy gradient each add.

The network answers alone, since the linear heads do not see the cuts. Finished runs are kept under
--out and are not repeated.
"""

import argparse
import copy
import dataclasses
import json
import random
import re
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import torch
from datasets import Dataset

from hsk_hf import HSKForSequenceClassification, HSKTrainer, HSKTrainingArguments, LabelMetric
from hsk_hf.model.batches import batches
from hsk_hf.parsing.scores import phrase_scores
from hsk_hf.parsing.treebanks import read_phrases
from hsk_hf.text.analysis import analyze_cached
from hsk_hf.training.objectives import sample_rollouts
from scripts.experiments import estimators
from scripts.experiments.trial import Prepared, prepare, split
from scripts.runs import read, summary

LABELLED_ROWS, UNLABELLED_SENTENCES, STEPS, BATCH_SIZE = 8000, 3000, 400, 80
# Near the treebanks' own, so that no row loses for cutting too seldom.
RATIO = 0.42


class Condition(NamedTuple):
    prior: str
    arguments: dict[str, Any]
    trainer: type[HSKTrainer] = HSKTrainer


MASKED, FREE = {"masked_steps": STEPS}, {"target_ratio": RATIO, "suppression": 2.0}
CONDITIONS = {
    "no-phrases": Condition("none", MASKED | {"masked_cuts": "none"}),
    "random-cuts": Condition("none", MASKED | {"target_ratio": RATIO}),
    "prior": Condition("treebank", MASKED),
    "prior-and-policy-gradient": Condition("treebank", {}),
    "policy-gradient": Condition("none", FREE),
    "16-rollouts": Condition("none", FREE | {"num_rollouts": 16}),
    "phrase-credit": Condition("none", FREE, estimators.PhraseCredit),
    "entropy-bonus": Condition("none", FREE, estimators.EntropyBonus),
    "unseen-rewards": Condition("none", FREE, estimators.UnseenRewards),
}


def prepare_data(data: Path, seed: int) -> Prepared:
    """The same rows for every seed. Sentences of petitions show the policy running text."""
    draw = random.Random(0)
    headlines = read(data / "ynat" / "train.tsv")
    chosen = headlines.take(draw.sample(range(len(headlines.texts)), LABELLED_ROWS))
    sentences = re.findall(
        r"[^.]{20,150}\.", " ".join(read(data / "petitions" / "train.tsv").texts)
    )
    unlabeled = Dataset.from_dict({"text": draw.sample(sentences, UNLABELLED_SENTENCES)})
    return prepare(
        *split(chosen, seed), seed=seed, unlabeled=unlabeled, base="none", prior="treebank"
    )


def train(prepared: Prepared, condition: Condition, seed: int) -> HSKForSequenceClassification:
    config = copy.deepcopy(prepared.model.config)
    config.prior, config.sentence_cuts = condition.prior, False
    model = HSKForSequenceClassification(config)
    start = {k: v for k, v in prepared.model.state_dict().items() if ".prior." not in k}
    model.load_state_dict(start, strict=False)
    with tempfile.TemporaryDirectory() as folder:
        common = HSKTrainingArguments(
            folder,
            seed=seed,
            max_steps=STEPS,
            per_device_train_batch_size=BATCH_SIZE,
            eval_strategy="no",
            save_strategy="no",
            cohesion_weight=0,  # It would stand in for the prior that a condition leaves out.
            finish=False,
            write_model_card=False,
        )
        args = dataclasses.replace(common, **condition.arguments)
        condition.trainer(model, args, train_dataset=prepared.examples).train()
    return model.cpu().eval()


@torch.no_grad()
def answer(
    model: HSKForSequenceClassification, name: str, examples: list[Any]
) -> tuple[list, list]:
    """Each text's label and the offsets where its phrases end, cut as the condition says."""
    labels, stops = [0] * len(examples), [set[int]()] * len(examples)
    for rows, batch in batches(examples):
        cuts = None
        if name == "no-phrases":
            cuts = torch.zeros_like(batch["input_ids"])
        elif name == "random-cuts":
            state = model(**batch, output_state=True).state
            cuts = sample_rollouts(model, state, 1)["rollout_ends"][0]
        output = model(**batch, phrase_ends=cuts)
        for row, logits, ends in zip(rows, output.logits, output.phrase_ends, strict=True):
            labels[row] = int(logits.argmax())
            stops[row] = set(
                examples[row]["offset_mapping"][ends.nonzero()[:, 0].numpy(), 1].tolist()
            )
    return labels, stops


def run_seed(arguments: argparse.Namespace, seed: int, names: list[str]) -> None:
    prepared = prepare_data(arguments.data, seed)

    def encoded(texts: list[str]) -> list[Any]:
        return [
            prepared.tokenizer.encode_analysis(one, offsets=True) for one in analyze_cached(texts)
        ]

    test = read(arguments.data / "ynat" / "test.tsv")
    gold = {
        t: read_phrases(arguments.data / "treebanks" / f"{t}-test.conllu")
        for t in ("klue", "kaist")
    }
    examples = {"test": encoded(test.texts)} | {t: encoded([s.text for s in gold[t]]) for t in gold}
    for name in names:
        model = train(prepared, CONDITIONS[name], seed)
        ids: Any = model.config.label2id
        guesses, _ = answer(model, name, examples["test"])
        figures = LabelMetric().compute(
            predictions=guesses, references=[ids[x] for x in test.labels]
        )
        for treebank, sentences in gold.items():
            _, stops = answer(model, name, examples[treebank])
            ours = [sentence.flags(found) for sentence, found in zip(sentences, stops, strict=True)]
            figures[f"{treebank}_span_f1"] = phrase_scores(ours, [s.ends for s in sentences])[
                "span_f1"
            ]
        (arguments.out / f"{name}-{seed}.json").write_text(json.dumps(figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/results.md describes")
    parser.add_argument("--out", type=Path, default=Path("runs/ablation"))
    parser.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=list(CONDITIONS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for seed in arguments.seeds:
        done = {file.stem.removesuffix(f"-{seed}") for file in arguments.out.glob(f"*-{seed}.json")}
        if names := [name for name in arguments.conditions if name not in done]:
            run_seed(arguments, seed, names)
    for name in arguments.conditions:
        files = [arguments.out / f"{name}-{seed}.json" for seed in arguments.seeds]
        print(f"{name}: {summary([json.loads(file.read_text()) for file in files])}")


if __name__ == "__main__":
    main()
