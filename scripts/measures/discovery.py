"""Working without labels: `hsk discover` and `--unlabeled`."""

import random
from collections import Counter

import numpy as np
import pandas
from sklearn.metrics import f1_score, normalized_mutual_info_score

from hsk_hf import evaluate
from hsk_hf.apps.discover import REST, discover
from hsk_hf.io.labels import Corpus, Name
from scripts.measures.labels import UNLABELED_ROWS, trained
from scripts.runs import Figures, Place, read

DRAWS, LARGEST_ROWS, SURE_FIT = 42, 300, 0.9


def without_labels(name: str, seed: int, place: Place) -> Figures:
    """Score `discover` on ynat's test texts: all, equal classes, and draws of unequal classes."""
    test, draw = read(place.data / "ynat" / "test.tsv"), random.Random(seed)
    rows = {x: [at for at, label in enumerate(test.labels) if label == x] for x in test.classes}

    def drawn(sizes: dict[str, int]) -> Corpus:
        return test.take([at for x, size in sizes.items() for at in draw.sample(rows[x], size)])

    unequal = []
    for number in range(DRAWS):
        # Each class is the largest in turn, beside one to six others.
        largest, ratio = test.classes[number % len(rows)], draw.uniform(9, 14)
        others = draw.sample([x for x in rows if x != largest], 1 + number // len(rows))
        powers = [0, 1, *(draw.random() for _ in others[1:])]
        sizes = [round(LARGEST_ROWS / ratio**power) for power in powers]
        unequal.append(drawn(dict(zip([largest, *others], sizes, strict=True))))
    even = drawn(dict.fromkeys(rows, min(map(len, rows.values()))))
    figures: Figures = {}
    for mix, parts in {"all": [test], "even": [even], "unequal": unequal}.items():
        means = pandas.DataFrame([_discovered(part, seed) for part in parts]).mean()
        figures |= {f"{mix}_{key}": mean for key, mean in means.items()}
    return figures


def _discovered(part: Corpus, seed: int) -> Figures:
    """Return the scores from names, where a row of the rest is a miss, and those of groups."""
    named = discover(part.texts, list(map(Name, part.classes)), seed=seed)
    grouped = discover(part.texts, topics=len(part.classes), seed=seed).labels
    labels, is_right = list(map(str, named.labels)), np.array(named.labels) == part.labels
    is_sure = np.array(named.fits) >= SURE_FIT
    return {
        "names": f1_score(part.labels, labels, labels=part.classes, average="macro"),
        "totals_off": (Counter(labels) - Counter(part.labels)).total() / len(labels),
        "rest": labels.count(REST) / len(labels),
        "sure": is_sure.mean(),
        "sure_wrong": (is_sure & ~is_right).mean(),
        "nmi": normalized_mutual_info_score(part.labels, grouped),
    }


def with_unlabeled(name: str, seed: int, place: Place) -> Figures:
    texts = read(place.data / "ynat" / "train.tsv").texts[-UNLABELED_ROWS:]
    folder = trained(name, seed, place, unlabeled=pandas.DataFrame({"text": texts}))
    scores = evaluate(folder, place.data / "ynat" / "test.tsv")
    return {key: scores[key] for key in ("accuracy", "macro_f1", "ece")}
