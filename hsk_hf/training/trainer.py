"""Two phases in one run: a warm-up with the policy masked, then policy gradient."""

import copy
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_optimizer import AdaBelief
from torch import Tensor
from transformers import EvalPrediction, ProgressCallback, Trainer
from transformers.trainer import TRAINING_ARGS_NAME
from transformers.trainer_utils import IntervalStrategy

from hsk_hf.errors import InputError
from hsk_hf.metrics import LabelMetric
from hsk_hf.modeling_hsk import HSKClassifierOutput
from hsk_hf.persistence.writing import explaining_failed_writes
from hsk_hf.reports.card import write_card
from hsk_hf.tokens.batches import NO_LABEL, collate
from hsk_hf.training import objectives, ratio
from hsk_hf.training.adversary import worst_perturbation
from hsk_hf.training.arguments import HSKTrainingArguments
from hsk_hf.training.callbacks import RunStart, StepStart
from hsk_hf.training.checkpoints import (
    OwnCheckpoints,
    SaveOnInterrupt,
    is_whole,
    last_whole_checkpoint,
)
from hsk_hf.training.examples import prepare
from hsk_hf.training.hub import PushOnSave, push_trainer
from hsk_hf.training.progress import Means, Progress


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
        analyzer = getattr(processing_class, "analyzer", None)
        if model is not None and analyzer not in (None, model.config.analyzer):
            raise InputError(f"the tokenizer uses {analyzer}: set HSKConfig(analyzer={analyzer!r})")
        if eval_dataset is None:
            args = copy.copy(args)
            args.eval_strategy, args.load_best_model_at_end = IntervalStrategy.NO, False
        collator = data_collator or collate
        super().__init__(
            model, args, collator, train_dataset, eval_dataset, processing_class, **kwargs
        )
        self.train_dataset = self._prepared(train_dataset)
        self.eval_dataset = self._prepared(eval_dataset)
        own_metrics = self.compute_metrics
        self.compute_metrics = lambda found: _scores(found) | (own_metrics or _nothing)(found)
        self._means = Means()
        self._evaluated: list[Tensor] = []
        self._interrupt = SaveOnInterrupt(self.accelerator)
        self.add_callback(RunStart)
        self.add_callback(StepStart)
        self.add_callback(OwnCheckpoints(self.accelerator))
        self.add_callback(PushOnSave(self))
        self.add_callback(self._interrupt)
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
        if resume_from_checkpoint is True:
            resume_from_checkpoint = last_whole_checkpoint(Path(self.args.output_dir or ""))
            if resume_from_checkpoint is None:
                raise InputError(f"there is no whole checkpoint in {self.args.output_dir}")
        if resume_from_checkpoint and not is_whole(Path(resume_from_checkpoint)):
            raise InputError(f"{resume_from_checkpoint} is incomplete or damaged")
        if not hasattr(self.train_dataset, "__len__"):
            raise InputError("HSKTrainer needs a train_dataset of known length")
        self._sample = ratio.ratio_sample(self.train_dataset)
        self._class_shares = self._count_classes()
        with self._interrupt.listening(), explaining_failed_writes(self.args.output_dir or ""):
            checkpoint = str(resume_from_checkpoint) if resume_from_checkpoint else None
            output = super().train(checkpoint, *args, **kwargs)
        ratio.fit_decoding(self.model.hsk, self._sample)
        if self.args.write_model_card:
            self.create_model_card()
        return output

    def create_optimizer(self, model: Any = None) -> torch.optim.Optimizer:
        if self.optimizer is None:
            args = self.args
            boosts = {"embeddings": args.embedding_boost, "policy": args.suppression}
            grouped = defaultdict(list)
            for name, weights in self.model.named_parameters():
                part = name.split(".")[1]
                if weights.requires_grad and part != "prior":
                    grouped[part if part in boosts else "rest", weights.ndim > 1].append(weights)
            groups = [
                {
                    "params": members,
                    "lr": args.learning_rate * boosts.get(part, 1),
                    "weight_decay": args.weight_decay * is_matrix,
                }
                for (part, is_matrix), members in sorted(grouped.items(), reverse=True)
            ]
            self.optimizer = AdaBelief(groups, betas=(args.adam_beta1, args.adam_beta2))
        return self.optimizer

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        inputs = dict(inputs)
        labels, teacher_logits = inputs.pop("labels"), inputs.pop("teacher_logits", None)
        args, classes = self.args, self.model.config.num_labels
        masked = self.is_in_train and self.state.global_step + model.training <= self.policy_start
        if masked and args.masked_cuts == "none":
            inputs["phrase_ends"] = torch.zeros_like(inputs["input_ids"])
        eojeols = inputs["eojeol_ends"].sum(-1)
        wanted = objectives.targets(
            labels, classes, teacher_logits, args.teacher_weight, args.teacher_temperature
        )
        if not model.training:
            output = model(**inputs)
            counts = torch.stack([output.phrase_ends.sum(-1), eojeols], -1)
            self._evaluated.append(self.accelerator.gather_for_metrics(counts))
            loss = objectives.classification_loss(output.logits.log_softmax(-1), wanted, wanted, 0)
            return (loss, output) if return_outputs else loss
        # Adding each class's share here leaves logits that favour no class for being common.
        offsets = self._class_shares.log() * args.balance_classes

        seen: list[Tensor] = []

        def loss_of(logits: Tensor) -> Tensor:
            seen.append(logits)
            log_probs, smoothing = (logits + offsets).log_softmax(-1), args.label_smoothing_factor
            return objectives.classification_loss(log_probs, wanted, self._class_shares, smoothing)

        rollouts = 0 if masked else args.num_rollouts
        perturbation = worst_perturbation(self.model, inputs, loss_of, args.adversarial_norm)
        output = model(**inputs, num_rollouts=rollouts, perturbation=perturbation)
        loss, phrases = loss_of(output.logits), output.phrase_ends.sum(-1)
        # The first logits are those that the adversary has not touched.
        self._means.add("accuracy", seen[0].argmax(-1) == labels, labels != NO_LABEL)
        self._means.add("phrase_ratio", phrases, eojeols)
        if rollouts:
            likelihood = ((output.rollout_logits + offsets).log_softmax(-1) * wanted).sum(-1)
            ratios = output.rollout_ends.sum(-1).clamp(min=1) / eojeols.clamp(min=1)
            length = objectives.length_reward(ratios, self.model.config.target_ratio)
            rewards = likelihood + args.length_weight * length
            self._means.add("reward", rewards, torch.ones_like(rewards))
            self._means.add("policy_entropy", output.entropy, eojeols)
            self._means.add("kl", output.kl, eojeols)
            surrogate = self.policy_loss(output, rewards, {**inputs, "labels": labels})
            loss = loss + (surrogate - surrogate.detach())  # Its value means nothing: log none.
        return (loss, output) if return_outputs else loss

    def policy_loss(self, output: HSKClassifierOutput, rewards: Tensor, inputs: Any) -> Tensor:
        """Override this to try another estimator. `rewards` is [rollouts, texts]."""
        loss = objectives.reinforce(rewards, output["rollout_log_probs"].sum(-1))
        if self.model.config.prior == "none":
            return loss
        return loss + self.args.kl_weight * output["kl"].mean()

    def evaluate(self, eval_dataset: Any = None, *args: Any, **kwargs: Any) -> dict[str, float]:
        if self.is_in_train and self._policy_trained:
            ratio.fit_decoding(self.model.hsk, self._sample)
        return super().evaluate(self._prepared(eval_dataset), *args, **kwargs)

    def predict(self, test_dataset: Any, *args: Any, **kwargs: Any) -> Any:
        return super().predict(self._prepared(test_dataset), *args, **kwargs)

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

    def create_model_card(self, *args: Any, **kwargs: Any) -> None:
        if self.is_world_process_zero():
            write_card(Path(self.args.output_dir or ""), self, **kwargs)

    def push_to_hub(self, *args: Any, **kwargs: Any) -> Any:
        """Upload the model, its tokenizer and its card, and nothing else from `output_dir`."""
        return push_trainer(self, *args, **kwargs)

    def _prepared(self, dataset: Any) -> Any:
        return prepare(dataset, self.processing_class, self.model.config.label2id)

    def _count_classes(self) -> Tensor:
        data: Any = self.train_dataset
        if hasattr(data, "column_names"):
            labels = list(data["labels"])
        else:
            labels = [data[row].get("labels", data[row].get("label")) for row in range(len(data))]
        known = [int(label) for label in labels if label not in (None, NO_LABEL)]
        if not known and "teacher_logits" not in data[0]:
            raise InputError("no row of the train_dataset has a label; name the column `label`")
        counts = 1 + np.bincount(np.array(known, int), minlength=self.model.config.num_labels)
        return torch.tensor(counts / counts.sum(), dtype=torch.float, device=self.args.device)

    def _determine_best_metric(self, metrics: dict[str, float], trial: Any) -> bool:
        return self._policy_trained and super()._determine_best_metric(metrics, trial)

    def _run_epoch(self, *args: Any, **kwargs: Any) -> None:
        # Resumed from its last checkpoint, the stock loop would take one step too many.
        if self.state.global_step < self.state.max_steps:
            super()._run_epoch(*args, **kwargs)

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        super()._save(output_dir, state_dict)
        if self.args.should_save:  # A pickle, and no part of the model.
            Path(output_dir or self.args.output_dir or "", TRAINING_ARGS_NAME).unlink()


def _nothing(found: EvalPrediction) -> dict[str, float]:
    return {}


def _scores(found: Any) -> dict[str, float]:
    labelled = found.label_ids != NO_LABEL
    if not labelled.any():
        return {}
    predictions, references = found.predictions.argmax(-1)[labelled], found.label_ids[labelled]
    scores = LabelMetric().compute(predictions=predictions, references=references)
    return scores | {"rows": len(references)}
