"""Make a user's own dataset ready for the trainer."""

from collections.abc import Callable, Sequence
from typing import Any

import datasets
import numpy as np

from hsk_hf.config import ModelConfig
from hsk_hf.errors import InputError
from hsk_hf.io.headings import find_column, match_column
from hsk_hf.io.readers.typed import class_names
from hsk_hf.model.tasks import task_of
from hsk_hf.model.tasks.base import NO_LABEL
from hsk_hf.text.encoding import COLUMNS
from hsk_hf.training.examples import Examples, encode


class DatasetReader:
    """Tokenises `datasets.Dataset`s of texts, and numbers their labels. Other data passes as it is.

    The first labels that it meets decide, for all later splits too, whether a number is a label's
    name or its index.
    """

    def __init__(self, tokenizer: Any, config: ModelConfig) -> None:
        self._tokenizer, self._config = tokenizer, config
        self._encode: Callable[[Sequence[Any]], np.ndarray] | None = None

    def read(self, *splits: Any) -> list[Any]:
        """A split may also be a dict of splits."""
        parts = [x for one in splits for x in (one.values() if isinstance(one, dict) else [one])]
        tables = [part for part in parts if isinstance(part, datasets.Dataset)]
        cells = [cell for table in tables for cell in self._cells(table)]
        encode = self._encode or task_of(self._config).cell_encoder(cells, self._config)
        if any(cell is not None for cell in cells):
            self._encode = encode
        return [self._examples(split, encode) for split in splits]

    def _examples(self, dataset: Any, encode_cells: Callable[[Sequence[Any]], np.ndarray]) -> Any:
        if isinstance(dataset, dict):
            return {name: self._examples(part, encode_cells) for name, part in dataset.items()}
        if not isinstance(dataset, datasets.Dataset):
            return dataset
        dataset, columns = dataset.with_format(None), dataset.column_names
        if "text_pair" in columns:
            raise InputError("HS-K classifies single texts; join text_pair to the text")
        labels = encode_cells(self._cells(dataset))
        if "input_ids" in columns:
            used = [name for name in (*COLUMNS, "teacher_logits") if name in columns]
            return dataset.select_columns(used).add_column("labels", labels.tolist())
        if self._tokenizer is None:
            raise InputError(
                "the dataset holds texts, so HSKTrainer needs processing_class=tokenizer"
            )
        texts = list(dataset[find_column("the dataset", columns, "text", None)])
        examples = encode(self._tokenizer, texts, labels)
        if "teacher_logits" in columns:
            examples.teacher_logits = np.array(list(dataset["teacher_logits"]), np.float32)
        return examples

    def _cells(self, dataset: datasets.Dataset) -> list[Any]:
        """A `ClassLabel` gives its names or, if the model has none of them, the model's."""
        columns, own = dataset.column_names, self._config.labels
        at = match_column(columns, "label", "labels" if "labels" in columns else None)
        if at is None:
            return [None] * len(dataset)
        cells = list(dataset.with_format(None)[columns[at]])
        if (names := class_names(dataset.features).get(columns[at])) is None:
            return cells
        names = own + names[len(own) :] if set(names).isdisjoint(own) else names
        spelled = dict(enumerate(names)).get
        return [list(map(spelled, x)) if isinstance(x, list) else spelled(x) for x in cells]


def labels_of(data: Any) -> np.ndarray:
    if isinstance(data, Examples):
        return data.labels
    if hasattr(data, "column_names"):
        return np.array(list(data["labels"]))
    found = (data[row].get("labels", data[row].get("label")) for row in range(len(data)))
    return np.array([NO_LABEL if label is None else np.asarray(label) for label in found])
