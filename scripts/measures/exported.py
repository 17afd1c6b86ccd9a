"""What an export's 8-bit layers change in the answers of the models that ship."""

from typing import Any

import numpy as np

from hsk_hf.export import export_onnx
from hsk_hf.export.predictor import Predictor
from hsk_hf.inference import predict
from hsk_hf.saving.loading import load
from scripts.runs import Figures, Place, label_scores, read

MODELS = {"ynat": "news-topics", "nsmc": "sentiment"}


def measure(name: str, seed: int, place: Place) -> Figures:
    data_set, folder = name.partition("-")[0], place.out / name
    if not folder.exists():
        export_onnx(MODELS[data_set], folder)
    test = read(place.data / data_set / "test.tsv")
    ours, exact = Predictor(folder)(test.texts), list(predict(*load(MODELS[data_set]), test.texts))
    found, expected = (
        label_scores([x["label"] for x in one], test.labels) for one in (ours, exact)
    )
    same = {
        f"same_{key}": np.mean(
            [_cut(a[key]) == _cut(b[key]) for a, b in zip(ours, exact, strict=True)]
        )
        for key in ("label", "phrases", "evidence")
    }
    return found | same | {"package_macro_f1": expected["macro_f1"]}


def _cut(part: Any) -> Any:
    return part if isinstance(part, str) else [(span["start"], span["end"]) for span in part]
