"""Make a user's own dataset ready for the trainer."""

from collections.abc import Iterable, Sequence
from typing import Any

import datasets

from hsk_hf.data.headings import find_column, match_column
from hsk_hf.errors import InputError
from hsk_hf.text.cache import analyze_cached
from hsk_hf.tokenization_hsk import HSKTokenizer
from hsk_hf.tokens.batches import NO_LABEL, Example
from hsk_hf.tokens.wordpiece import COLUMNS


def encode(tokenizer: HSKTokenizer, texts: Sequence[str], labels: Iterable[int]) -> list[Example]:
    return [
        {**tokenizer.encode_analysis(analysis), "labels": label}
        for analysis, label in zip(analyze_cached(texts, tokenizer.analyzer), labels, strict=True)
    ]


def prepare(dataset: Any, tokenizer: HSKTokenizer | None, label2id: dict[str, int]) -> Any:
    """Tokenise a `datasets.Dataset` of texts, and number its labels. Other data passes as it is."""
    if isinstance(dataset, dict):
        return {name: prepare(part, tokenizer, label2id) for name, part in dataset.items()}
    if not isinstance(dataset, datasets.Dataset):
        return dataset
    dataset, columns = dataset.with_format(None), dataset.column_names
    labels = [NO_LABEL] * len(dataset)
    if (
        at := match_column(columns, "label", "labels" if "labels" in columns else None)
    ) is not None:
        names = getattr(dataset.features[columns[at]], "names", None)
        labels = _label_ids(list(dataset[columns[at]]), names, label2id)
        dataset = dataset.remove_columns(columns[at])
    if "input_ids" in columns:
        used = [name for name in (*COLUMNS, "teacher_logits") if name in columns]
        return dataset.select_columns(used).add_column("labels", labels)
    if tokenizer is None:
        raise InputError("the dataset holds texts, so HSKTrainer needs processing_class=tokenizer")
    texts = list(dataset[find_column("the dataset", columns, "text", None)])
    examples = encode(tokenizer, texts, labels)
    if "teacher_logits" in columns:
        pairs = zip(examples, dataset["teacher_logits"], strict=True)
        return [{**example, "teacher_logits": logits} for example, logits in pairs]
    return examples


def _label_ids(values: list[Any], names: list[str] | None, label2id: dict[str, int]) -> list[int]:
    """A label is one of the model's names if all are, and otherwise an index."""
    present = set(values) - {None, NO_LABEL} - ({-1} if names else set())
    spelled = {value: names[value] if names else str(value) for value in present}
    if all(name in label2id for name in spelled.values()):
        return [label2id[spelled[value]] if value in present else NO_LABEL for value in values]
    if unknown := [value for value in present if value not in range(len(label2id))]:
        raise InputError(f"the label {unknown[0]!r} is not one of the model's: {list(label2id)}")
    return [value if value in present else NO_LABEL for value in values]
