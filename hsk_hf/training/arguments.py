"""Settings of the two phases. The defaults suit a small model that starts from nothing."""

from dataclasses import dataclass

from transformers import TrainingArguments
from transformers.trainer_utils import HubStrategy, IntervalStrategy

from hsk_hf.errors import InputError
from hsk_hf.training.processes import join_cpu_processes


@dataclass
class HSKTrainingArguments(TrainingArguments):
    """`TrainingArguments`, with the following as well. The optimiser is AdaBelief.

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
        embedding_boost: The learning rate of token vectors, as a multiple of `learning_rate`.
        layer_damping: The learning rate of the classifier's layers, as a share of `learning_rate`.
        adversarial_norm: Train on token vectors moved this far, per text, in the direction that
            hurts most (Miyato, Dai and Goodfellow 2017). 0 turns that off.
        space_dropout: The share of the spaces that the warm-up leaves out, so that the classifier
            learns texts however they are spaced.
        balance_classes: Train as if all classes were equally common.
        teacher_weight: The share of a labelled row's target that comes from `teacher_logits`.
        teacher_temperature: Softens `teacher_logits`.
        write_model_card: Write a README.md in `output_dir` when training ends.
    """

    masked_steps: float = 0.5
    masked_patience: int = 0
    masked_cuts: str = "prior"
    num_rollouts: int = 4
    target_ratio: float | None = None
    length_weight: float = 0.3
    kl_weight: float = 0.3
    cohesion_weight: float = 0.0
    encoder_learning_rate: float = 5e-5
    suppression: float = 0.5
    embedding_boost: float = 5.0
    adversarial_norm: float = 0.5
    space_dropout: float = 0.0
    balance_classes: bool = True
    teacher_weight: float = 0.7
    teacher_temperature: float = 1.5
    write_model_card: bool = True
    layer_damping: float = 1.0

    learning_rate: float = 1e-3
    adam_epsilon: float = 1e-16  # AdaBelief adds it to the variance, and so needs a small one.
    weight_decay: float = 0.01
    warmup_steps: float = 0.05
    label_smoothing_factor: float = 0.1
    num_train_epochs: float = 4
    per_device_train_batch_size: int = 64
    per_device_eval_batch_size: int = 64
    eval_strategy: IntervalStrategy | str = "epoch"
    save_total_limit: int | None = 2
    hub_strategy: HubStrategy | str = "end"
    remove_unused_columns: bool = False
    dataloader_pin_memory: bool = False
    ddp_find_unused_parameters: bool | None = True  # The policy is unused in the warm-up.
    ddp_broadcast_buffers: bool | None = False
    # Unless they are set, checkpoints follow evaluations and the best one is loaded at the end.
    save_strategy: str | None = None  # type: ignore[assignment]
    save_steps: float | None = None  # type: ignore[assignment]
    load_best_model_at_end: bool | None = None  # type: ignore[assignment]

    @property
    def n_gpu(self) -> int:
        """One per process: `DataParallel` would join the rollouts along the wrong axis."""
        return min(super().n_gpu, 1)

    def __post_init__(self) -> None:
        if self.masked_cuts not in ("prior", "none"):
            raise InputError(f'masked_cuts is "prior" or "none", not {self.masked_cuts!r}')
        if self.num_rollouts < 1:
            raise InputError("num_rollouts must be at least 1")
        if self.target_ratio is not None and not 0 < self.target_ratio <= 1:
            raise InputError("the target ratio is phrases per eojeol: above 0 and at most 1")
        if self.data_seed is None:  # Or the rows' order would follow torch's latest seed.
            self.data_seed = self.seed
        self._settle_saving()
        if self.use_cpu:
            join_cpu_processes(self.ddp_timeout)
        super().__post_init__()

    def _settle_saving(self) -> None:
        """`save_steps` alone asks for checkpoints by steps."""
        evaluated_every = self.eval_steps or self.logging_steps
        if self.save_strategy is None:
            follows = "epoch" if self.eval_strategy == "no" else self.eval_strategy
            self.save_strategy = follows if self.save_steps is None else "steps"
            self.save_steps = self.save_steps or evaluated_every
        self.save_steps = self.save_steps or TrainingArguments.save_steps
        if self.load_best_model_at_end is None:
            in_step = self.eval_strategy == "epoch" or not self.save_steps % evaluated_every
            self.load_best_model_at_end = (
                "no" != self.eval_strategy == self.save_strategy and in_step
            )
        if self.load_best_model_at_end and self.metric_for_best_model is None:
            self.metric_for_best_model = "macro_f1"
