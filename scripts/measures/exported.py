"""What 8-bit layers change in the answers of the models that ship."""

import tempfile

import numpy as np

from hsk_hf.export.folder import export_onnx
from hsk_hf.export.predictor import Predictor
from hsk_hf.inference import classify
from hsk_hf.model.quantization import set_input_ranges
from hsk_hf.saving.loading import load
from scripts.runs import Figures, Place, label_scores, read

MODELS = {"ynat": "news-topics", "nsmc": "sentiment"}


def measure(name: str, seed: int, place: Place) -> Figures:
    """Return the export's scores, and how often each part of its answers is the package's."""
    data_set = name.partition("-")[0]
    test = read(place.data / data_set / "test.tsv")
    with tempfile.TemporaryDirectory() as folder:
        exported = Predictor(export_onnx(MODELS[data_set], folder).folder)(test.texts)
    model, tokenizer = load(MODELS[data_set])
    packaged = [document.to_dict() for document in classify(model, tokenizer, test.texts)]
    set_input_ranges(model.hsk, None)
    exact = [str(x.label) for x in classify(model, tokenizer, test.texts, labels_only=True)]
    scores, package_scores = (
        label_scores([answer["label"] for answer in answers], test.labels)
        for answers in (exported, packaged)
    )
    pairs = list(zip(exported, packaged, strict=True))
    agreement = {
        f"same_{key}": np.mean([_comparable(a[key]) == _comparable(b[key]) for a, b in pairs])
        for key in ("label", "phrases", "evidence")
    }
    others = {"package": package_scores, "exact": label_scores(exact, test.labels)}
    return scores | agreement | {f"{name}_macro_f1": x["macro_f1"] for name, x in others.items()}


def _comparable(part: str | list[dict]) -> str | list[tuple[int, int]]:
    """Return a label as it is, and spans as their offsets."""
    return part if isinstance(part, str) else [(span["start"], span["end"]) for span in part]
