"""The classifier as a scikit-learn estimator."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from hsk_hf.errors import InputError
from hsk_hf.inference import classify, load_to_run
from hsk_hf.io.files import explaining_failed_writes, unused_folder
from hsk_hf.model.hsk import Classifier
from hsk_hf.options import Location
from hsk_hf.text.display import label_name
from hsk_hf.text.document import Document
from hsk_hf.text.tokenizer import TextEncoder
from hsk_hf.text.words import check_texts


class HSKClassifier(ClassifierMixin, BaseEstimator):
    """`X` is a column of texts. `y` has a class for each, or a row of 0 and 1 for several labels.

    The parameters are the options of `hsk_hf.train`, and `options` is a dict of any others.

    Attributes:
        classes_: In the order of the columns of `predict_proba`.
        scores_: The validation scores of `fit`.
    """

    def __init__(
        self,
        *,
        base: Location | None = None,
        preset: str = "small",
        prior: Location | None = None,
        epochs: float | None = None,
        max_steps: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        no_lexicon: bool = False,
        seed: int = 42,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.base, self.preset, self.prior = base, preset, prior
        self.epochs, self.max_steps, self.batch_size = epochs, max_steps, batch_size
        self.learning_rate, self.no_lexicon, self.seed = learning_rate, no_lexicon, seed
        self.options = options

    def fit(self, X: Any, y: Any) -> Self:
        from hsk_hf.training.recipe import train  # A model that only predicts starts sooner.

        texts, options = _texts(X), self.get_params()
        check_consistent_length(texts, y)
        check_classification_targets(y)
        options |= options.pop("options") or {}
        cells: list[Any]
        if is_multi_label := type_of_target(y) == "multilabel-indicator":
            flags = y.toarray() if hasattr(y, "toarray") else np.asarray(y)
            classes, options["task"] = np.arange(flags.shape[1]), "multi-label"
            cells = [list(map(str, row.nonzero()[0])) for row in flags]
        else:
            classes, numbers = np.unique(column_or_1d(y, warn=True), return_inverse=True)
            cells = np.array(_names(classes))[numbers].tolist()
        with tempfile.TemporaryDirectory() as folder:
            self.scores_ = train(
                pandas.DataFrame({"text": texts, "label": cells}), folder, **options
            )
            # A pickle holds these files, which every later release opens.
            self._files = {x.name: x.read_bytes() for x in Path(folder).iterdir() if x.is_file()}
            self._loaded: tuple[Classifier, TextEncoder] | None = None
        self.classes_, self._is_multi_label = classes, is_multi_label
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if not self._is_multi_label:
            return self.classes_[self.predict_proba(X).argmax(1)]
        names = _names(self.classes_)
        rows = [[name in (answer.labels or ()) for name in names] for answer in self._answers(X)]
        return np.array(rows, int).reshape(-1, len(names))

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        names = _names(self.classes_)
        rows = [[answer.scores.get(name, 0.0) for name in names] for answer in self._answers(X)]
        return np.array(rows).reshape(-1, len(names))

    def explain(self, X: Any) -> list[dict[str, Any]]:
        """Return the whole answers, with phrases and evidence, as the pipeline gives them."""
        return [answer.to_dict() for answer in self._answers(X, labels_only=False)]

    def save_pretrained(self, folder: Location) -> None:
        """Write the ordinary model to a new or an empty folder."""
        check_is_fitted(self)
        path = unused_folder(folder)
        with explaining_failed_writes(path):
            path.mkdir(parents=True, exist_ok=True)
            for name, content in self._files.items():
                (path / name).write_bytes(content)

    def model_and_tokenizer(self) -> tuple[Classifier, TextEncoder]:
        check_is_fitted(self)
        if self._loaded is None:
            with tempfile.TemporaryDirectory() as folder:
                self.save_pretrained(folder)
                self._loaded = load_to_run(folder)
        return self._loaded

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_loaded": None}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_label = True
        return tags

    def _answers(self, X: Any, labels_only: bool = True) -> Iterator[Document]:
        return classify(*self.model_and_tokenizer(), _texts(X), labels_only=labels_only)


def _texts(X: Any) -> list[str]:
    """Return the column as a list, with an empty text for each missing cell."""
    if isinstance(X, str):
        raise InputError("X is a list or a column of texts, not one text")
    cells = np.array(X if hasattr(X, "shape") else list(X), object)
    if cells.shape[1:] not in ((), (1,)):
        raise InputError(f"X is one column of texts, and this has the shape {cells.shape}")
    return check_texts(np.where(pandas.isna(cells), "", cells).ravel().tolist())


def _names(classes: np.ndarray) -> list[str]:
    names = list(map(label_name, classes.tolist()))
    if len(set(names) - {""}) < len(names):
        raise InputError(
            f"a class is blank, or two differ only in spaces: {classes.tolist()!r:.200}"
        )
    return names
