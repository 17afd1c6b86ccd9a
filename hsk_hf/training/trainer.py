"""AdaBelief, with a learning rate for each part of the model."""

import copy
import logging
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from propcache import cached_property
from pytorch_optimizer import AdaBelief
from torch import Tensor, nn
from transformers import ProgressCallback, Trainer
from transformers.trainer import TRAINING_ARGS_NAME
from transformers.trainer_utils import IntervalStrategy

from hsk_hf.config import ModelConfig, TokenizerConfig
from hsk_hf.errors import InputError
from hsk_hf.io.files import explaining_failed_writes
from hsk_hf.model.batches import collate
from hsk_hf.model.tasks.base import Predictions
from hsk_hf.modeling_hsk import HSKClassifierOutput
from hsk_hf.saving.folders import is_whole, last_whole_checkpoint
from hsk_hf.tokenization_hsk import HSKTokenizer
from hsk_hf.training import objectives, ratio
from hsk_hf.training.arguments import HSKTrainingArguments
from hsk_hf.training.callbacks import (
    Means,
    OwnCheckpoints,
    Phases,
    Progress,
    PushOnSave,
    SaveOnInterrupt,
    push_trainer,
)
from hsk_hf.training.card import write_card
from hsk_hf.training.datasets import DatasetReader, labels_of
from hsk_hf.training.objectives import Cohesion, Objective, Targets, drop_spaces, worst_perturbation


def make_optimizer(model: nn.Module, args: HSKTrainingArguments) -> torch.optim.Optimizer:
    rate = args.learning_rate
    # By the start of a weight's name; the first that fits counts. Checkpoints rely on the keys.
    parts = {
        "hsk.embeddings.encoder.": ("encoder", args.encoder_learning_rate),
        "hsk.embeddings.pieces.": ("embeddings", rate * args.embedding_boost),
        "hsk.embeddings.syllables.": ("embeddings", rate * args.embedding_boost),
        "hsk.policy.": ("policy", rate * args.suppression),
        "": ("rest", rate * args.layer_damping),
    }
    grouped = defaultdict(list)
    for name, weights in model.named_parameters():
        if weights.requires_grad and not name.startswith("hsk.prior."):
            part = next(part for start, part in parts.items() if name.startswith(start))
            grouped[part, weights.ndim > 1].append(weights)
    groups = [
        {"params": members, "lr": own_rate, "weight_decay": args.weight_decay * is_matrix}
        for ((_, own_rate), is_matrix), members in sorted(grouped.items(), reverse=True)
    ]
    return AdaBelief(groups, betas=(args.adam_beta1, args.adam_beta2), eps=args.adam_epsilon)


logger = logging.getLogger(__name__)


class HSKTrainer(Trainer):
    """Takes the arguments of `Trainer`. A `datasets.Dataset` may hold plain texts and labels.

    Rows labelled None or -100 train the policy alone, or learn from a `teacher_logits` column.
    """

    args: HSKTrainingArguments
    model: Any
    train_dataset: Any
    processing_class: Any
    loss_is_scaled_for_ga = False

    def __init__(
        self,
        model: Any = None,
        args: HSKTrainingArguments | None = None,
        data_collator: Any = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        processing_class: Any = None,
        **kwargs: Any,
    ) -> None:
        args = args or HSKTrainingArguments()
        if not isinstance(args, HSKTrainingArguments):
            raise InputError("HSKTrainer needs HSKTrainingArguments")
        if model is not None and isinstance(processing_class, HSKTokenizer):
            _check_tokenizer(processing_class.text_encoder.config, model.config)
        if eval_dataset is None:
            args = copy.copy(args)
            args.eval_strategy, args.load_best_model_at_end = IntervalStrategy.NO, False
        elif args.metric_for_best_model == "macro_f1" and model is not None:
            args.metric_for_best_model = model.task.metric
        collator = data_collator or collate
        super().__init__(
            model, args, collator, train_dataset, eval_dataset, processing_class, **kwargs
        )
        self._reader = DatasetReader(processing_class, self.model.config)
        self.train_dataset, self.eval_dataset = self._reader.read(train_dataset, eval_dataset)
        own_metrics = self.compute_metrics or (lambda found: {})
        self.compute_metrics = lambda found: self._scores(found) | own_metrics(found)
        self._means = Means()
        self._evaluated: list[Tensor] = []
        self._interrupt = SaveOnInterrupt(self.accelerator)
        saving = OwnCheckpoints(self.accelerator), PushOnSave(self), self._interrupt
        for callback in (Phases(self), *saving):
            self.add_callback(callback)
        if self.pop_callback(ProgressCallback):
            self.add_callback(Progress)

    @property
    def policy_start(self) -> int:
        """The number of warm-up steps. It follows from the log, so ranks and resumed runs agree."""
        steps, patience = self.args.masked_steps, self.args.masked_patience
        planned = int(steps if steps >= 1 else steps * self.state.max_steps)
        best, stale = math.inf, 0
        for entry in self.state.log_history if patience else ():
            if "eval_loss" in entry and entry["step"] < planned:
                best, stale = (
                    (entry["eval_loss"], 0) if entry["eval_loss"] < best else (best, stale + 1)
                )
                if stale >= patience:
                    return int(entry["step"])
        return planned

    @property
    def _policy_trained(self) -> bool:
        return self.state.global_step > self.policy_start

    def train(self, resume_from_checkpoint: Any = None, *args: Any, **kwargs: Any) -> Any:
        if resume_from_checkpoint is None:
            resume_from_checkpoint = self.args.resume_from_checkpoint
        if resume_from_checkpoint is True:
            resume_from_checkpoint = last_whole_checkpoint(Path(self.args.output_dir or ""))
            if resume_from_checkpoint is None:
                raise InputError(f"there is no whole checkpoint in {self.args.output_dir}")
        if resume_from_checkpoint and not is_whole(Path(resume_from_checkpoint)):
            raise InputError(f"{resume_from_checkpoint} is incomplete or damaged")
        if not hasattr(self.train_dataset, "__len__"):
            raise InputError("HSKTrainer needs a train_dataset of known length")
        labels = labels_of(self.train_dataset)
        self._objective = Objective.start(self.model, labels, self.args)
        has_teacher = len(labels) and "teacher_logits" in self.train_dataset[0]
        if not (has_teacher or self._objective.targets(torch.from_numpy(labels)).known.any()):
            raise InputError("no row of the train_dataset has a label; name the column `label`")
        self.ratio_sample = ratio.ratio_sample(self.train_dataset)
        if self.args.cohesion_weight and self.model.config.prior == "none":
            self.model.hsk.prior.table.copy_(self._cohesion.best_logits())
        with self._interrupt.listening(), explaining_failed_writes(self.args.output_dir or ""):
            checkpoint = str(resume_from_checkpoint) if resume_from_checkpoint else None
            output = super().train(checkpoint, *args, **kwargs)
        ratio.fit_decoding(self.model.hsk, self.ratio_sample)
        if self.args.write_model_card:
            self.create_model_card()
        return output

    def create_optimizer(self, model: Any = None) -> torch.optim.Optimizer:
        if self.optimizer is None:
            self.optimizer = make_optimizer(self.model, self.args)
        return self.optimizer

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        inputs = dict(inputs)
        labels, teacher_logits = inputs.pop("labels"), inputs.pop("teacher_logits", None)
        masked = self.is_in_train and self.state.global_step + model.training <= self.policy_start
        if masked and self.args.masked_cuts == "none":
            inputs["phrase_ends"] = torch.zeros_like(inputs["input_ids"])
        if model.training:
            inputs = drop_spaces(inputs, self.args.space_dropout * masked)
            loss, output = self._training_loss(model, inputs, labels, teacher_logits, masked)
        else:
            loss, output = self._validation_loss(model, inputs, labels)
        return (loss, output) if return_outputs else loss

    def _training_loss(
        self, model: Any, inputs: Any, labels: Tensor, teacher_logits: Tensor | None, masked: bool
    ) -> tuple[Tensor, HSKClassifierOutput]:
        objective, eojeols = self._objective, inputs["eojeol_ends"].sum(-1)
        targets, seen = objective.targets(labels, teacher_logits), []

        def loss_of(logits: Tensor) -> Tensor:
            seen.append(logits)
            return objective.loss(logits, targets)

        norm = self.args.adversarial_norm
        change = worst_perturbation(self.model, inputs, loss_of, norm) if norm else None
        with objectives.perturbed(self.model, change):
            output = model(**inputs, output_importance=False, output_state=not masked)
        loss = loss_of(output.logits)
        if labels.ndim == 1 and not labels.is_floating_point():
            # The first logits are those that the adversary has not touched.
            self._means.add("accuracy", seen[0].argmax(-1) == labels, labels >= 0)
        self._means.add("phrase_ratio", output.phrase_ends.sum(-1), eojeols)
        if masked:
            return loss, output
        rollouts = objectives.sample_rollouts(self.model, output.state, self.args.num_rollouts)
        rewards = self._rewards_of_cuts(rollouts, targets, eojeols)
        surrogate = self.policy_loss(rollouts, rewards, {**inputs, "labels": labels})
        # This adds the gradient without changing the logged loss.
        return loss + (surrogate - surrogate.detach()), output

    def _rewards_of_cuts(self, output: Any, targets: Targets, eojeols: Tensor) -> Tensor:
        ratios = output.rollout_ends.sum(-1).clamp(min=1) / eojeols.clamp(min=1)
        length = objectives.length_reward(ratios, self.model.config.target_ratio)
        likelihood = self._objective.likelihood(output.rollout_logits, targets)
        rewards = likelihood + self.args.length_weight * length
        self._means.add("reward", rewards, torch.ones_like(rewards))
        self._means.add("policy_entropy", output.entropy, eojeols)
        self._means.add("kl", output.kl, eojeols)
        return rewards

    def _validation_loss(
        self, model: Any, inputs: Any, labels: Tensor
    ) -> tuple[Tensor, HSKClassifierOutput]:
        output, task = model(**inputs, output_importance=False), self.model.task
        counts = torch.stack([output.phrase_ends.sum(-1), inputs["eojeol_ends"].sum(-1)], -1)
        self._evaluated.append(self.accelerator.gather_for_metrics(counts))
        found, known = self._predictions(output.logits, labels)
        likelihood = task.log_likelihood(found.logits, found.targets, None) * known
        return -likelihood.sum() / known.sum().clamp(min=1), output

    def policy_loss(self, output: objectives.Rollouts, rewards: Tensor, inputs: Any) -> Tensor:
        """Override this to try another estimator. `rewards` is [rollouts, texts]."""
        if self.args.cohesion_weight:
            gains = self._cohesion.rewards(inputs, output["rollout_ends"])
            rewards = rewards + self.args.cohesion_weight * gains
        loss = objectives.reinforce(rewards, output["rollout_log_probs"].sum(-1))
        if self.model.config.prior == "none":
            return loss
        return loss + self.args.kl_weight * output["kl"].mean()

    def evaluate(self, eval_dataset: Any = None, *args: Any, **kwargs: Any) -> dict[str, float]:
        if self.is_in_train and self._policy_trained:
            ratio.fit_decoding(self.model.hsk, self.ratio_sample)
        return super().evaluate(*self._reader.read(eval_dataset), *args, **kwargs)

    def predict(self, test_dataset: Any, *args: Any, **kwargs: Any) -> Any:
        return super().predict(*self._reader.read(test_dataset), *args, **kwargs)

    def evaluation_loop(self, *args: Any, **kwargs: Any) -> Any:
        self._evaluated = []
        output = super().evaluation_loop(*args, **kwargs)
        if self._evaluated and output.metrics is not None:
            phrases, eojeols = torch.cat(self._evaluated).sum(0).tolist()
            prefix = kwargs.get("metric_key_prefix", "eval")
            output.metrics[f"{prefix}_phrase_ratio"] = phrases / max(eojeols, 1)
        return output

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs:
            logs |= self._means.take(self.accelerator)
        if self.is_in_train:
            logs["phase"] = 2 if self._policy_trained else 1
        super().log(logs, start_time)

    def floating_point_ops(self, inputs: Any) -> int:
        """The stock estimate does not fit this model, and counts its weights anew at each step."""
        return 0

    def create_model_card(self, *args: Any, **kwargs: Any) -> None:
        if self.is_world_process_zero():
            write_card(Path(self.args.output_dir or ""), self, **kwargs)

    def push_to_hub(self, *args: Any, **kwargs: Any) -> Any:
        """Upload the model, its tokenizer and its card, and nothing else from `output_dir`."""
        return push_trainer(self, *args, **kwargs)

    def save_model(self, output_dir: str | None = None, *args: Any, **kwargs: Any) -> None:
        """Without the pickle of the arguments, which is no part of the model."""
        pickle = Path(output_dir or self.args.output_dir or "", TRAINING_ARGS_NAME)
        was_there = pickle.exists()
        super().save_model(output_dir, *args, **kwargs)
        if self.args.should_save and not was_there:
            pickle.unlink(missing_ok=True)

    @cached_property
    def _cohesion(self) -> Cohesion:
        return Cohesion(self.ratio_sample)

    def _predictions(self, logits: Tensor, labels: Tensor) -> tuple[Predictions, Tensor]:
        """Also return which rows have a label."""
        config = self.model.config
        targets, known = self.model.task.targets(labels, config.num_labels, config.value_offset)
        logits = (logits - config.value_offset).float()
        return Predictions.of(logits, targets, config.thresholds), known

    def _scores(self, output: Any) -> dict[str, float]:
        found, known = self._predictions(
            *map(torch.from_numpy, (output.predictions, output.label_ids))
        )
        rows = int(known.sum())
        return self.model.task.score(found.take(known)) | {"rows": rows} if rows else {}

    def _run_epoch(self, *args: Any, **kwargs: Any) -> None:
        # Resumed from its last checkpoint, the stock loop would take one step too many, and no
        # callback is asked before that step.
        if self.state.global_step < self.state.max_steps:
            super()._run_epoch(*args, **kwargs)


def _check_tokenizer(reading: TokenizerConfig, config: ModelConfig) -> None:
    if (analyzer := reading.analyzer) != config.analyzer:
        raise InputError(f"the tokenizer uses {analyzer}: set HSKConfig(analyzer={analyzer!r})")
    if config.prior in ("treebank", "rules") and not reading.analyzes:
        logger.warning(
            "the prior %s cuts by morphemes, and this tokenizer gives none, so the phrases will be "
            "poor; make one with HSKTokenizer.train, or with hsk train --analyze-texts",
            config.prior,
        )
