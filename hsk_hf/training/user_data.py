"""Make a user's own dataset ready for the trainer."""

from typing import Any

import datasets
import numpy as np

from hsk_hf.data.headings import find_column, match_column
from hsk_hf.errors import InputError
from hsk_hf.models.tasks import task_of
from hsk_hf.models.tasks.base import NO_LABEL
from hsk_hf.tokens.encoding import COLUMNS
from hsk_hf.training.examples import Examples, encode


def as_examples(dataset: Any, tokenizer: Any, config: Any) -> Any:
    """Tokenise a `datasets.Dataset` of texts, and number its labels. Other data passes as it is."""
    if isinstance(dataset, dict):
        return {name: as_examples(part, tokenizer, config) for name, part in dataset.items()}
    if not isinstance(dataset, datasets.Dataset):
        return dataset
    dataset, columns = dataset.with_format(None), dataset.column_names
    if "text_pair" in columns:
        raise InputError("HS-K classifies single texts; join text_pair to the text")
    cells, names = [None] * len(dataset), None
    if (
        at := match_column(columns, "label", "labels" if "labels" in columns else None)
    ) is not None:
        feature = dataset.features[columns[at]]
        cells = list(dataset[columns[at]])
        names = getattr(getattr(feature, "feature", feature), "names", None)
    labels = task_of(config).encode_cells(cells, names, config.labels)
    if "input_ids" in columns:
        used = [name for name in (*COLUMNS, "teacher_logits") if name in columns]
        return dataset.select_columns(used).add_column("labels", labels.tolist())
    if tokenizer is None:
        raise InputError("the dataset holds texts, so HSKTrainer needs processing_class=tokenizer")
    texts = list(dataset[find_column("the dataset", columns, "text", None)])
    examples = encode(tokenizer, texts, labels)
    if "teacher_logits" in columns:
        examples.teacher_logits = np.array(list(dataset["teacher_logits"]), np.float32)
    return examples


def labels_of(data: Any) -> np.ndarray:
    if isinstance(data, Examples):
        return data.labels
    if hasattr(data, "column_names"):
        return np.array(list(data["labels"]))
    found = (data[row].get("labels", data[row].get("label")) for row in range(len(data)))
    return np.array([NO_LABEL if label is None else np.asarray(label) for label in found])
