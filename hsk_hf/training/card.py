"""The model card of a training run. It quotes no training text unless it is given some."""

import logging
import platform
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from huggingface_hub import ModelCardData
from matplotlib.figure import Figure
from transformers import TrainerState

from hsk_hf import __version__
from hsk_hf.inference import classify
from hsk_hf.saving.folders import is_our_card
from hsk_hf.saving.locations import CARD, CURVES
from hsk_hf.saving.writing import render_card
from hsk_hf.training.settings import recorded

if TYPE_CHECKING:
    from hsk_hf.training.trainer import HSKTrainer

logger = logging.getLogger(__name__)

# Written by a language model for this package.
EXAMPLES = (
    "정부는 내년부터 소상공인의 대출 이자를 일부 지원하기로 했다.",
    "배우들의 연기는 좋았지만 결말이 너무 급하게 끝나서 아쉬웠다.",
)
LIBRARIES = ("transformers", "torch", "tokenizers", "datasets", "accelerate", "konlpy")
CONFIG_SHOWN = (
    *("preset", "analyzer", "backbone", "prior", "target_ratio"),
    *("vocab_size", "hidden_size", "num_hidden_layers", "lexicon_size"),
)
SCORES_SHOWN = ("accuracy", "micro_f1", "macro_f1", "pearson", "mae", "ece", "phrase_ratio")


def write_card(
    folder: Path,
    trainer: "HSKTrainer",
    model_name: str | None = None,
    settings: dict[str, Any] | None = None,
    examples: Sequence[str] | None = None,
    **metadata: Any,
) -> None:
    """Write README.md and its figure. `metadata` is what `Trainer.create_model_card` takes."""
    card = folder / CARD
    if not is_our_card(card) and (card.exists() or (folder / CURVES).exists()):
        logger.warning("wrote no card, which would replace your %s or %s", card, CURVES)
        return
    model, state = trainer.model, trainer.state
    scores = trainer.validation_scores or _logged_scores(state)
    folder.mkdir(parents=True, exist_ok=True)
    plot_curves(state.log_history, trainer.policy_start, folder / CURVES)
    tags = metadata.get("tags") or []
    card_data = ModelCardData(
        language=metadata.get("language") or "ko",
        license=metadata.get("license"),
        datasets=metadata.get("dataset_tags"),
        base_model=model.config.base_model,
        library_name="transformers",
        pipeline_tag="text-classification",
        tags=["hsk", "phrase-structure", *([tags] if isinstance(tags, str) else tags)],
        metrics=[model.task.metric],
    )
    tokenizer = trainer.processing_class
    render_card(
        folder,
        "card.md.jinja",
        metadata=card_data.to_yaml(),
        config=model.config,
        name=model_name or folder.resolve().name,
        labels=list(model.config.id2label.values()),
        scores={name: scores[name] for name in SCORES_SHOWN if name in scores},
        task=model.task.name,
        rows=scores.get("rows"),
        folds=scores.get("folds", 1),
        interval=scores.get("interval", {}),
        may_be_learned=scores.get("may_be_learned"),
        per_class=scores.get("per_class", {}),
        examples=list(classify(model, tokenizer, examples or EXAMPLES)) if tokenizer else [],
        settings={
            **(settings or {}),
            "steps": state.global_step,
            "warm-up steps": min(trainer.policy_start, state.global_step),
            "parameters": model.num_parameters(),
            **{name: getattr(model.config, name) for name in CONFIG_SHOWN},
            **(model.config.training_settings or recorded(trainer.args)),
        },
        versions={
            "hsk-hf": __version__,
            "Python": platform.python_version(),
            **{name: version(name) for name in LIBRARIES},
        },
    )


def _logged_scores(state: TrainerState) -> dict[str, Any]:
    """Return the validation scores of the checkpoint that was kept, or else the last ones."""
    logged = [entry for entry in state.log_history if "eval_loss" in entry]
    best = [entry for entry in logged if entry["step"] == state.best_global_step]
    kept = (best or logged or [{}])[-1]
    return {name.removeprefix("eval_"): value for name, value in kept.items()}


PANELS = ("loss", "accuracy", "reward", "phrase_ratio", "policy_entropy")
# Fixed, since finding them would take longer than training on a small file does.
MARGINS = {"left": 0.04, "right": 0.99, "bottom": 0.18, "top": 0.88, "wspace": 0.28}


def plot_curves(history: Sequence[dict[str, Any]], switch: int, path: Path) -> None:
    figure = Figure((13, 2.6), dpi=90)
    panels = figure.subplots(1, len(PANELS), sharex=True, gridspec_kw=MARGINS)
    for axes, name in zip(panels, PANELS, strict=True):
        for key, label, marker in ((name, "training", ""), (f"eval_{name}", "validation", ".")):
            logged = [entry for entry in history if key in entry]
            steps, values = [entry["step"] for entry in logged], [entry[key] for entry in logged]
            axes.plot(steps, values, label=label, marker=marker)
        axes.axvline(switch, color="grey", linestyle=":", label="policy gradient begins")
        axes.set(title=name.replace("_", " "), xlabel="step")
    panels[0].legend(fontsize="small")
    figure.savefig(path)
