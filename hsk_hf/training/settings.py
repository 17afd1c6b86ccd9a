"""`HSKTrainingArguments`, and the function that fills in what they leave open."""

import copy
import math
import os
from dataclasses import dataclass, fields
from typing import Any

import torch
from transformers import TrainingArguments
from transformers.trainer_utils import HubStrategy, IntervalStrategy, SaveStrategy

from hsk_hf.config import JsonObject, ModelConfig
from hsk_hf.errors import InputError
from hsk_hf.model.tasks import task_of
from hsk_hf.presets import PRESETS, preset_of
from hsk_hf.training.processes import join_cpu_processes

BATCH_TOKENS = 2048
MIN_BATCH_TEXTS, MAX_BATCH_TEXTS = 16, 128
MIN_STEPS_PER_EPOCH = 25
MIN_EPOCHS, MAX_EPOCHS = 2, 40
LOG_ENTRIES, VALIDATIONS = 40, 10
MIN_STEPS_BETWEEN_VALIDATIONS = 25
# Without validation rows, a checkpoint only saves repeating steps, and costs about ten of them.
MIN_STEPS_BETWEEN_CHECKPOINTS = 500
ADABELIEF_EPSILON = 1e-16  # AdaBelief adds it to the variance, and so needs a small one.
# While `TrainingArguments` checks itself, these stand in for the settings that are still open.
_STAND_INS = {
    **{"logging_steps": 1, "eval_steps": 1, "save_steps": 1, "save_strategy": "steps"},
    **{"optim": "adamw_torch", "learning_rate": 1.0, "load_best_model_at_end": False},
}


@dataclass
class HSKTrainingArguments(TrainingArguments):
    """`TrainingArguments`, with the following as well.

    A setting that is None follows from the model's preset and the size of the data; the trainer's
    `args` hold the result. Without `optim`, the optimiser is AdaBelief.

    Args:
        masked_steps: The length of the warm-up, in which the policy is not trained. Below 1,
            a share of all steps.
        masked_patience: End the warm-up sooner, once this many evaluations in a row have not
            lowered the validation loss. 0 turns that off.
        masked_cuts: What the classifier sees in the warm-up: cuts sampled from the "prior", or
            "none", as in the paper.
        num_rollouts: Segmentations sampled per text. Their mean reward is the baseline.
        target_ratio: Phrases per eojeol. By default the prior's own ratio on the training texts.
        length_weight: The weight of the length reward, the paper's gamma.
        kl_weight: How firmly the prior holds the policy. The prior "none" holds nothing.
        cohesion_weight: The weight of a reward for keeping eojeols together whose kinds predict
            each other. It gives phrases to a model without a prior.
        encoder_learning_rate: The learning rate of a Hugging Face encoder as the backbone.
        suppression: The policy's learning rate, as a share of `learning_rate`.
        embedding_boost: The learning rate of token embeddings, as a multiple of `learning_rate`.
        layer_damping: The learning rate of the classifier's layers, as a share of `learning_rate`.
        adversarial_norm: Train on embeddings moved this far, per text, in the direction that
            hurts most (Miyato, Dai and Goodfellow 2017). 0 turns that off.
        balance_classes: Train as if all classes were equally common.
        teacher_weight: The share of a labelled row's target that comes from `teacher_logits`.
        teacher_temperature: Softens `teacher_logits`.
        linear_heads: Fit the lexicon and the probe, whose logits are added to the network's.
        finish: After the network, fit the linear heads, calibrate the model and score it. Without
            this, no row is held out, and the network is left as its last step made it.
        write_model_card: Write a README.md in `output_dir` when training ends.
    """

    masked_steps: float | None = None
    masked_patience: int | None = None
    masked_cuts: str | None = None
    num_rollouts: int = 4
    target_ratio: float | None = None
    length_weight: float | None = None
    kl_weight: float = 0.3
    cohesion_weight: float | None = None
    encoder_learning_rate: float = 5e-5
    suppression: float | None = None
    embedding_boost: float | None = None
    layer_damping: float | None = None
    adversarial_norm: float | None = None
    balance_classes: bool | None = None
    teacher_weight: float = 0.7
    teacher_temperature: float = 1.5
    linear_heads: bool | None = None
    finish: bool = True
    write_model_card: bool = True

    # The stock settings whose defaults differ.
    learning_rate: float | None = None  # type: ignore[assignment]
    label_smoothing_factor: float | None = None  # type: ignore[assignment]
    num_train_epochs: float | None = None  # type: ignore[assignment]
    per_device_train_batch_size: int | None = None  # type: ignore[assignment]
    per_device_eval_batch_size: int = 128
    optim: str | None = None  # type: ignore[assignment]
    adam_epsilon: float | None = None  # type: ignore[assignment]
    weight_decay: float = 0.01
    warmup_steps: float = 0.05
    logging_steps: float | None = None  # type: ignore[assignment]
    eval_strategy: IntervalStrategy | str = "steps"
    save_strategy: str | None = None  # type: ignore[assignment]
    save_steps: float | None = None  # type: ignore[assignment]
    save_total_limit: int | None = 2
    load_best_model_at_end: bool | None = None  # type: ignore[assignment]
    hub_strategy: HubStrategy | str = "end"
    remove_unused_columns: bool = False
    dataloader_pin_memory: bool = False
    ddp_find_unused_parameters: bool | None = True  # The policy is unused in the warm-up.
    ddp_broadcast_buffers: bool | None = False

    @property
    def n_gpu(self) -> int:
        """One per process: `DataParallel` cannot split packed tensors."""
        return min(super().n_gpu, 1)

    def __post_init__(self) -> None:
        if self.masked_cuts not in (None, "prior", "none"):
            raise InputError(f'masked_cuts is "prior" or "none", not {self.masked_cuts!r}')
        if self.num_rollouts < 1:
            raise InputError("num_rollouts must be at least 1")
        if self.target_ratio is not None and not 0 < self.target_ratio <= 1:
            raise InputError("the target ratio is phrases per eojeol: above 0 and at most 1")
        if self.neftune_noise_alpha is not None:
            raise InputError(
                "HS-K has no neftune_noise_alpha; adversarial_norm perturbs embeddings"
            )
        if self.data_seed is None:  # Or the rows' order would follow torch's latest seed.
            self.data_seed = self.seed
        # Without `use_cpu`, several CPU processes would each train a model of their own.
        self.use_cpu |= int(os.environ.get("WORLD_SIZE", 1)) > 1 and not torch.cuda.is_available()
        if self.use_cpu:
            join_cpu_processes(self.ddp_timeout)
        still_open = {name: x for name, x in _STAND_INS.items() if getattr(self, name) is None}
        if self.load_best_model_at_end:  # Then checkpoints must follow evaluations.
            following = {"save_strategy": self.eval_strategy, "save_steps": self.eval_steps or 1}
            still_open |= {name: x for name, x in following.items() if name in still_open}
        vars(self).update(still_open)
        super().__post_init__()
        vars(self).update(dict.fromkeys(still_open))


def resolve(
    given: HSKTrainingArguments, config: ModelConfig, rows: int, tokens: int, validates: bool
) -> HSKTrainingArguments:
    """Return a copy of the arguments in which nothing is left open. What the user set stays.

    `rows` and `tokens` count what the network learns, and `validates` says if rows are held out.
    """
    args: Any = copy.copy(given)
    preset, task = preset_of(config.preset, config.backbone), task_of(config)

    def default(**values: object) -> None:
        vars(args).update({name: x for name, x in values.items() if getattr(args, name) is None})

    default(
        **({} if config.prior == "none" else {"cohesion_weight": 0.0}),
        **({} if task.smooths else {"label_smoothing_factor": 0.0}),
        adam_epsilon=ADABELIEF_EPSILON if args.optim is None else TrainingArguments.adam_epsilon,
    )
    default(**{field.name: preset[field.name] for field in fields(args) if field.name in preset})

    fitting = min(BATCH_TOKENS * rows // max(tokens, 1), rows // MIN_STEPS_PER_EPOCH)
    default(per_device_train_batch_size=min(max(fitting, MIN_BATCH_TEXTS), MAX_BATCH_TEXTS))
    per_step = args.train_batch_size * args.world_size * args.gradient_accumulation_steps
    per_epoch = max(math.ceil(rows / per_step), 1)
    if args.max_steps <= 0 and args.num_train_epochs is None:
        epochs = max(preset["epochs"], min(preset["min_steps"] / per_epoch, MAX_EPOCHS))
        epochs = min(epochs, max(preset["max_tokens"] / max(tokens, 1), MIN_EPOCHS))
        args.max_steps = max(2, round(epochs * per_epoch))
    steps = args.max_steps if args.max_steps > 0 else math.ceil(args.num_train_epochs * per_epoch)
    default(num_train_epochs=steps / per_epoch, logging_steps=math.ceil(steps / LOG_ENTRIES))

    every = math.ceil(steps / VALIDATIONS)
    if validates and args.eval_strategy != IntervalStrategy.NO:
        every = max(every, min(steps // 2, MIN_STEPS_BETWEEN_VALIDATIONS), 1)
        default(save_strategy=SaveStrategy("steps" if args.save_steps else args.eval_strategy))
        default(eval_steps=args.save_steps or every)
        default(save_steps=args.eval_steps)
        in_step = args.eval_strategy == "epoch" or not args.save_steps % args.eval_steps
        default(load_best_model_at_end=args.eval_strategy == args.save_strategy and in_step)
    else:
        args.eval_strategy, args.load_best_model_at_end = IntervalStrategy.NO, False
        is_long = args.save_steps or steps > MIN_STEPS_BETWEEN_CHECKPOINTS
        default(save_strategy=SaveStrategy.STEPS if is_long else SaveStrategy.NO)
        default(save_steps=max(every, MIN_STEPS_BETWEEN_CHECKPOINTS))
    if given.metric_for_best_model in (None, "loss") and given.greater_is_better is None:
        args.metric_for_best_model = None
    default(metric_for_best_model=task.metric, greater_is_better=True)
    return args


def recorded(args: HSKTrainingArguments) -> JsonObject:
    """Return the resolved settings that decide the weights, which are saved with the model."""
    names = (
        *(field.name for field in fields(args) if field.name in PRESETS["small"]),
        *("seed", "max_steps", "num_train_epochs", "train_batch_size", "world_size", "optim"),
        *("gradient_accumulation_steps", "num_rollouts", "kl_weight", "weight_decay"),
    )
    return {name: getattr(args, name) for name in names}
