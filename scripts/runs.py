"""What the measuring scripts share. A run leaves its figures as JSON, and is not repeated."""

import csv
import json
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from datasets import Dataset

from hsk_hf import LabelMetric
from hsk_hf.evaluation import evaluate_labels
from hsk_hf.io.labels import Corpus, read_corpus
from hsk_hf.model.hsk import Classifier
from hsk_hf.model.tasks import find_task
from hsk_hf.options import ReadOptions
from hsk_hf.text.tokenizer import Tokenizer

Figures = dict[str, Any]


class Place(NamedTuple):
    data: Path
    out: Path
    teacher: str | None = None


def read(path: Path, task: str | None = None) -> Corpus:
    return read_corpus(path, ReadOptions(), [], find_task(task))


def dataset_of(corpus: Corpus) -> Dataset:
    return Dataset.from_dict({"text": corpus.texts, "label": corpus.labels})


def read_cells(path: Path) -> list[list[str]]:
    """The columns of an unquoted TSV file, without its header."""
    with path.open(encoding="utf-8", newline="") as stream:
        _, *rows = csv.reader(stream, delimiter="\t", quoting=csv.QUOTE_NONE)
    return list(map(list, zip(*rows, strict=True)))


def remember(path: Path, compute: Callable[..., Any], *arguments: Any) -> Any:
    """Return what `path` holds. If it does not exist, compute that first."""
    if not path.exists():
        content = json.dumps(compute(*arguments), ensure_ascii=False)
        partial = path.with_suffix(".partial")
        partial.write_text(content, encoding="utf-8")
        partial.replace(path)
    return json.loads(path.read_bytes())


def label_scores(guesses: Sequence[str], answers: Sequence[str]) -> Figures:
    number = sorted({*guesses, *answers}).index
    return LabelMetric().compute(
        predictions=list(map(number, guesses)), references=list(map(number, answers))
    )


def network_macro_f1(model: Classifier, tokenizer: Tokenizer, test: Corpus) -> float:
    """Return the network's own score. The linear heads leave `model` for good."""
    model.reset_head()
    return evaluate_labels(model, tokenizer, test)["macro_f1"]


def summary(results: Sequence[Figures]) -> str:
    """Each number's mean and, over several seeds, its standard deviation."""
    numbers = [key for key, value in results[0].items() if isinstance(value, int | float)]
    columns = {key: [result[key] for result in results] for key in numbers}
    return ", ".join(
        f"{key} {statistics.mean(values):.4f}"
        + (f" ± {statistics.stdev(values):.4f}" if len(values) > 1 else "")
        for key, values in columns.items()
    )
