"""Train with three labels, and save a model of two whose logits are odds against the third."""

import json
import math
import re
import shutil
from pathlib import Path
from unittest import mock

import torch
from safetensors.torch import load_file, save_file
from scipy.optimize import minimize_scalar
from torch.nn import functional

from hsk_hf import train
from hsk_hf.inference import outputs_in_chunks
from hsk_hf.presets import ON_BACKBONE
from hsk_hf.saving.loading import load, write_config
from hsk_hf.saving.locations import CONFIG, RESULTS, WEIGHTS
from hsk_hf.training import finishing, linear
from scripts.build.sentiment.correction import correction, examples_of
from scripts.build.sentiment.generated import NEGATIVE, NO_OPINION, POSITIVE
from scripts.build.sentiment.rows import write_rows
from scripts.runs import Place, read_cells

EPOCHS = 2
# The defaults suit a few thousand rows. With these many, the network can learn words of its own,
# and a clause of three words cannot spare a hidden one. The policy needs few of the steps.
SETTINGS = {"dropout": 0.2, "token_dropout": 0.04, "learning_rate": 2e-3, "embedding_boost": 3.0}
SETTINGS |= {"masked_steps": 0.97, "label_smoothing_factor": 0.05}
MIN_TEXTS = 3  # That hold an n-gram of the lexicon, which would otherwise be too large to ship.
# The tensors with a row for each label, and those with a column.
BY_ROW = re.compile(r"classifier\.(weight|bias)|logit_bias")
BY_COLUMN = re.compile(r"(regions\.\w+\.)?(lexicon|probe)\.weight")


def trained_sentiment(seed: int, place: Place) -> Path:
    """Return the folder of the finished model. A run that was stopped goes on."""
    rows, held = write_rows(place)
    run, folder = place.out / f"sentiment-three-{seed}", place.out / f"sentiment-{seed}"
    if not (run / RESULTS).exists():
        with (
            mock.patch.dict(ON_BACKBONE["base"], SETTINGS),
            # The linear heads learn every row, which takes about 8 GB.
            mock.patch.multiple(finishing, MAX_LINEAR_ROWS=10**9, MAX_LINEAR_TOKENS=10**9),
            mock.patch.object(linear, "MIN_TEXTS", MIN_TEXTS),
        ):
            train(rows, run, eval=held, label_column="label", epochs=EPOCHS, seed=seed, resume=True)
    shutil.copytree(run, folder, dirs_exist_ok=True)
    _fold_third_label(folder, _third_label_bias(run, held))
    _correct_lexicon(folder, rows)
    return folder


def _third_label_bias(run: Path, held: Path) -> float:
    """Return what makes "no opinion" as rare as it is. Training took the labels for even."""
    model, tokenizer = load(run)
    texts, labels, _ = read_cells(held)
    logits = torch.cat([x.logits for x in outputs_in_chunks(model, tokenizer, texts, cached=False)])
    numbers = torch.tensor([model.config.label2id[label] for label in labels])
    third = torch.eye(3)[model.config.label2id[NO_OPINION]]
    best = minimize_scalar(
        lambda bias: functional.cross_entropy(logits + bias * third, numbers).item(),
        bounds=(-math.log(100), 0),
    )
    return float(best.x)


def _fold_third_label(folder: Path, bias: float) -> None:
    """Subtract the third label's weights from the others'. Every head is linear in them."""
    config, weights = json.loads((folder / CONFIG).read_bytes()), load_file(folder / WEIGHTS)
    kept, third = (
        [config["label2id"][x] for x in names] for names in ((NEGATIVE, POSITIVE), (NO_OPINION,))
    )
    weights["logit_bias"][third] += bias
    for name, values in weights.items():
        if BY_ROW.fullmatch(name):
            weights[name] = values[kept] - values[third]
        elif BY_COLUMN.fullmatch(name):
            weights[name] = (values[:, kept] - values[:, third]).contiguous()
    save_file(weights, folder / WEIGHTS, {"format": "pt"})
    labels = {"id2label": {"0": NEGATIVE, "1": POSITIVE}, "label2id": {NEGATIVE: 0, POSITIVE: 1}}
    write_config(folder, config | labels | {"detects_opinions": True})


def _correct_lexicon(folder: Path, rows: Path) -> None:
    """Move the two labels apart, and leave their mean, which tells an opinion from none."""
    change = torch.from_numpy(correction(*examples_of(*load(folder), rows)))
    weights = load_file(folder / WEIGHTS)
    weights["lexicon.weight"] += torch.stack([-change, change], 1).to(weights["lexicon.weight"]) / 2
    save_file(weights, folder / WEIGHTS, {"format": "pt"})
    write_config(folder, json.loads((folder / CONFIG).read_bytes()))
