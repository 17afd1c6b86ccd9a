"""What a run's open settings become, and that the user's own stay."""

import json

import pytest
from transformers import HfArgumentParser

from hsk_hf import HSKConfig, HSKTrainingArguments
from hsk_hf.presets import preset_of
from hsk_hf.training.settings import resolve
from tests.helpers import SAMPLE, train_quickly


def resolved(rows=1000, length=15, validates=True, config=None, **settings):
    args = HSKTrainingArguments("unused", use_cpu=True, **settings)
    return resolve(args, config or HSKConfig(), rows, rows * length, validates)


@pytest.mark.parametrize("preset", ["small", "paper"])
@pytest.mark.parametrize(
    "settings",
    [
        {"learning_rate": 0.123, "masked_steps": 0, "adversarial_norm": 0, "linear_heads": False},
        {"balance_classes": False, "label_smoothing_factor": 0.0, "cohesion_weight": 2.5},
        {"num_train_epochs": 7, "per_device_train_batch_size": 3, "logging_steps": 9},
        {"max_steps": 5, "optim": "sgd", "adam_epsilon": 0.5, "masked_cuts": "none"},
        {"eval_steps": 5, "save_steps": 20, "load_best_model_at_end": False},
        {"eval_strategy": "epoch", "save_strategy": "no"},
        {"metric_for_best_model": "accuracy", "greater_is_better": False},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_what_the_user_set_stays(preset, settings):
    args = resolved(config=HSKConfig(preset=preset), **settings)
    assert {name: getattr(args, name) for name in settings} == settings


def test_the_same_arguments_serve_another_model_and_other_data():
    given = HSKTrainingArguments("unused", use_cpu=True)
    small = resolve(given, HSKConfig(), 100, 1500, validates=False)
    paper = resolve(given, HSKConfig(preset="paper"), 10**5, 10**6, validates=True)
    assert (given.learning_rate, given.max_steps) == (None, -1)
    assert small.layer_damping == preset_of("small")["layer_damping"]
    assert paper.layer_damping == preset_of("paper")["layer_damping"]
    assert (small.eval_strategy, paper.eval_strategy) == ("no", "steps")


def test_the_schedule_adapts_to_the_data():
    few, usual, many, long = map(resolved, (200, 30_000, 3_000_000, 3000), (15, 15, 15, 800))
    assert few.num_train_epochs > usual.num_train_epochs > many.num_train_epochs
    assert long.train_batch_size < usual.train_batch_size


@pytest.mark.parametrize("validates", [False, True])
def test_the_argument_parser_reads_the_arguments_and_save_steps_is_kept(validates):
    flags = ["--output_dir", "unused", "--use_cpu", "--save_steps", "7", "--kl_weight", "2"]
    (given,) = HfArgumentParser(HSKTrainingArguments).parse_args_into_dataclasses(flags)
    args = resolve(given, HSKConfig(), 100, 1500, validates)
    assert (args.save_strategy, args.save_steps, args.kl_weight) == ("steps", 7, 2)


def test_the_settings_are_saved_with_the_model(tmp_path):
    train_quickly(SAMPLE, tmp_path, learning_rate=0.0123, batch_size=7, seed=5)
    saved = json.loads((tmp_path / "config.json").read_bytes())["training_settings"]
    chosen = {"learning_rate": 0.0123, "train_batch_size": 7, "seed": 5, "max_steps": 2}
    assert saved.items() >= chosen.items()
    assert saved["masked_steps"] == preset_of("small", "base")["masked_steps"]
