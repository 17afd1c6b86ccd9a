"""`HSKTrainer`: a warm-up with the policy masked, policy gradient, and then the finished model."""

import contextlib
import json
import logging
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from pytorch_optimizer import AdaBelief
from torch import Tensor, nn
from transformers import ProgressCallback, Trainer
from transformers.trainer import TRAINING_ARGS_NAME

from hsk_hf.config import JsonObject, ModelConfig
from hsk_hf.cores import frozen_gc
from hsk_hf.errors import InputError
from hsk_hf.io.files import explaining_failed_writes
from hsk_hf.model.batches import collate
from hsk_hf.model.hsk import Classifier
from hsk_hf.model.tasks.base import Predictions
from hsk_hf.modeling_hsk import HSKClassifierOutput
from hsk_hf.saving import digests
from hsk_hf.saving.folders import holds_results, is_whole, last_whole_checkpoint
from hsk_hf.saving.locations import RESULTS
from hsk_hf.tokenization_hsk import HSKTokenizer
from hsk_hf.training import objectives, ratio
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
from hsk_hf.training.examples import DatasetReader
from hsk_hf.training.features import read_frozen
from hsk_hf.training.finishing import finish, linear_rows
from hsk_hf.training.objectives import Cohesion, Objective, Targets, worst_perturbation
from hsk_hf.training.settings import HSKTrainingArguments, recorded, resolve
from hsk_hf.training.splits import Split, split

logger = logging.getLogger(__name__)


def parameter_groups(model: nn.Module, args: Any) -> list[dict[str, Any]]:
    """Return the optimiser's groups, with a learning rate for each part of the model."""
    rate = args.learning_rate
    # By a part of a weight's name; the first that fits counts. Checkpoints rely on the keys.
    parts = {
        "hsk.embeddings.encoder.": ("encoder", args.encoder_learning_rate),
        "hsk.embeddings.pieces.": ("embeddings", rate * args.embedding_boost),
        "hsk.embeddings.syllables.": ("embeddings", rate * args.embedding_boost),
        "hsk.policy.": ("policy", rate * args.suppression),
        "": ("rest", rate * args.layer_damping),
    }
    grouped = defaultdict(list)
    for name, weights in model.named_parameters():
        if weights.requires_grad and "hsk.prior." not in name:
            part = next(part for key, part in parts.items() if key in name)
            grouped[part, weights.ndim > 1].append(weights)
    return [
        {"params": members, "lr": part_rate, "weight_decay": args.weight_decay * is_matrix}
        for ((_, part_rate), is_matrix), members in sorted(grouped.items(), reverse=True)
    ]


class HSKTrainer(Trainer):
    """Takes the arguments of `Trainer`, and gives the finished, calibrated model.

    A dataset may hold plain texts and labels. Rows labelled None or -100 train the policy alone,
    or learn from a `teacher_logits` column.

    Attributes:
        validation_scores: After `train`, the scores on rows that the model had not learned.
    """

    args: Any  # `HSKTrainingArguments`, resolved.
    model: Any
    train_dataset: Any
    eval_dataset: Any
    processing_class: Any
    loss_is_scaled_for_ga = False
    _held_out: Any = None  # The `eval_dataset`, if the trainer chose it.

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
        if kwargs.get("compute_loss_func"):
            raise InputError("HSKTrainer cannot use compute_loss_func; override compute_loss")
        if (example := model) is None and kwargs.get("model_init"):
            self.model_init = kwargs["model_init"]
            example = self.call_model_init()
        if example is None:
            raise InputError("HSKTrainer needs a model, or model_init")
        if getattr(example, "peft_config", None):
            raise InputError("HSKTrainer cannot train a PeftModel; use the stock Trainer")
        if isinstance(processing_class, HSKTokenizer):
            _check_tokenizer(processing_class, example.config)
        self._reader = DatasetReader(processing_class, example.config, Path(args.output_dir or ""))
        self.train_dataset, self.eval_dataset = self._reader.read(train_dataset, eval_dataset)
        rows, tokens, validates = 0, 0, eval_dataset is not None
        if train_dataset is not None:
            plan = self._split(example, args)
            rows, tokens = len(plan.training), int(plan.training.lengths.sum())
            validates = validates or plan.validation is not None
            self.eval_dataset = self.eval_dataset or plan.validation
        resolved = resolve(args, example.config, rows, tokens, validates)
        if isinstance(self.eval_dataset, dict) and args.metric_for_best_model is None:
            first = next(iter(self.eval_dataset))
            resolved.metric_for_best_model = f"{first}_{resolved.metric_for_best_model}"
        self._held_out = self.eval_dataset if eval_dataset is None else None
        datasets = self.train_dataset, self.eval_dataset
        collator = data_collator or collate
        super().__init__(model, resolved, collator, *datasets, processing_class, **kwargs)
        self.validation_scores: dict[str, Any] = {}
        self._means = Means()
        self._evaluated: list[tuple[Tensor, ...]] = []
        self._interrupt = SaveOnInterrupt(self.accelerator)
        saving = OwnCheckpoints(self.accelerator), PushOnSave(self), self._interrupt
        for callback in (Phases(self), *saving):
            self.add_callback(callback)
        if self.pop_callback(ProgressCallback):
            self.add_callback(Progress)

    def _split(self, model: Classifier, args: HSKTrainingArguments) -> Split:
        given = None if self.eval_dataset is self._held_out else self.eval_dataset
        given = next(iter(given.values())) if isinstance(given, dict) else given
        examples, given = self._reader.read(self.train_dataset, given)
        return split(model, examples, given, args)

    @property
    def policy_start(self) -> int:
        """The number of warm-up steps. It follows from the log, so ranks and resumed runs agree."""
        steps, patience = self.args.masked_steps, self.args.masked_patience
        planned = int(steps if steps >= 1 else steps * self.state.max_steps)
        best, stale = math.inf, 0
        for entry in self.state.log_history:
            if entry.get("ends_warm_up"):
                return int(entry["step"])
            if patience and "eval_loss" in entry and entry["step"] < planned:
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
        if self.train_dataset is None:
            raise InputError("HSKTrainer needs a train_dataset")
        with explaining_failed_writes(self.args.output_dir or ""), contextlib.ExitStack() as stack:
            self._run_stack = stack
            checkpoint = str(resume_from_checkpoint) if resume_from_checkpoint else None
            if self.model_init is None:
                self._begin()
            output = super().train(checkpoint, *args, **kwargs)
        self._finish()
        return output

    def call_model_init(self, trial: Any = None) -> Any:
        model = super().call_model_init(trial)
        if getattr(self, "is_in_train", False):
            self.model = model.to(self.args.device)
            self._begin()
        return model

    def _begin(self) -> None:
        """Split the rows, and run the frozen layers. The data is put back when training ends."""
        model, args = self.model, self.args
        self._plan = plan = self._split(model, args)
        self._earlier = model.linear_heads() if model.config.lexicon_size else None
        if self._earlier or model.novelty is not None:
            model.reset_head()
        self._objective = Objective.start(model, plan.training.labels, args)
        if args.cohesion_weight:
            self._cohesion = Cohesion(ratio.ratio_sample(plan.training))
        if args.cohesion_weight and model.config.prior == "none":
            model.hsk.prior.table.copy_(self._cohesion.best_logits())
        # Another collator may change the texts, whose frozen states are then not known.
        parts = plan.training.joined(plan.validation) if plan.validation else plan.training
        rows = linear_rows(plan) if args.finish else []
        cached = parts if self.data_collator is collate else parts.take(())
        self._features, cached = read_frozen(
            model, plan.examples, rows, cached, Path(args.output_dir)
        )
        if count := len(cached) and len(plan.training):
            plan.training, plan.validation = cached[:count], cached[count:] or None
        self.ratio_sample = ratio.ratio_sample(plan.training)

        datasets = {"train_dataset": self.train_dataset, "eval_dataset": self.eval_dataset}
        self._run_stack.callback(vars(self).update, datasets)
        self.train_dataset = plan.training
        if plan.validation and not isinstance(self.eval_dataset, dict):
            self.eval_dataset = plan.validation
        self._run_stack.enter_context(self._interrupt.listening())
        self._run_stack.enter_context(frozen_gc())

    def _finish(self) -> None:
        model, plan = self.model, self._plan
        ratio.fit_decoding(model.hsk, self.ratio_sample)
        model.config.training_settings = recorded(self.args) | {"examples": len(plan.training)}
        if isinstance(self.processing_class, HSKTokenizer):
            model.config.digests = digests.of_vocabulary(self.processing_class.text_encoder)
        if self.args.finish:
            logger.info("fitting the linear heads" if self.args.linear_heads else "calibrating")
            self.validation_scores = finish(model, plan, self._features, self._earlier, self.args)
            if self.validation_scores.get("may_be_learned"):
                logger.warning("the earlier model may have learned these rows; validate on others")
        del self._plan, self._features, self._earlier
        model.eval()
        if self.args.write_model_card:
            self.create_model_card()

    def create_optimizer(self, model: Any = None) -> torch.optim.Optimizer:
        if self.optimizer is None:
            args = self.args
            groups, betas = parameter_groups(self.model, args), (args.adam_beta1, args.adam_beta2)
            if not (args.optim or self.optimizer_cls_and_kwargs):
                self.optimizer = AdaBelief(groups, betas=betas, eps=args.adam_epsilon)
                return self.optimizer
            kind, settings = self.optimizer_cls_and_kwargs or self.get_optimizer_cls_and_kwargs(
                args
            )
            for group in groups:
                group["lr"] *= settings.get("lr", args.learning_rate) / args.learning_rate
            self.optimizer = kind(groups, **settings)
        return self.optimizer

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        inputs = dict(inputs)
        labels, teacher_logits = inputs.pop("labels"), inputs.pop("teacher_logits", None)
        # An evaluation belongs to the step that came before it.
        step = self.state.global_step + (1 if model.training else 0)
        in_warm_up = self.is_in_train and step <= self.policy_start
        if in_warm_up and self.args.masked_cuts == "none":
            inputs["phrase_ends"] = torch.zeros_like(inputs["input_ids"])
        self.model.hsk.masks_policy = in_warm_up
        try:
            if model.training:
                loss, output = self._training_loss(
                    model, inputs, labels, teacher_logits, in_warm_up
                )
            else:
                loss, output = self._validation_loss(model, inputs, labels)
        finally:
            self.model.hsk.masks_policy = False
        return (loss, output) if return_outputs else loss

    def _training_loss(
        self,
        model: Any,
        inputs: Any,
        labels: Tensor,
        teacher_logits: Tensor | None,
        in_warm_up: bool,
    ) -> tuple[Tensor, HSKClassifierOutput]:
        objective, eojeols = self._objective, inputs["eojeol_ends"].sum(-1)
        targets, seen = objective.targets(labels, teacher_logits), []

        def loss_of(logits: Tensor) -> Tensor:
            seen.append(logits)
            return objective.loss(logits, targets)

        norm = self.args.adversarial_norm
        change = worst_perturbation(self.model, inputs, loss_of, norm) if norm else None
        with objectives.perturbed(self.model, change):
            output = model(
                **inputs, output_importance=False, output_state=not in_warm_up, return_dict=True
            )
        loss = loss_of(output.logits)
        if labels.ndim == 1 and not labels.is_floating_point():
            # The first logits are those that the adversary has not touched.
            self._means.add("accuracy", seen[0].argmax(-1) == labels, labels >= 0)
        self._means.add("phrase_ratio", output.phrase_ends.sum(-1), eojeols)
        if in_warm_up:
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
        output, task = model(**inputs, output_importance=False, return_dict=True), self.model.task
        counts = torch.stack([output.phrase_ends.sum(-1), inputs["eojeol_ends"].sum(-1)], -1)
        gathered = self.accelerator.gather_for_metrics((counts, output.logits, labels))
        self._evaluated.append(tuple(values.cpu() for values in gathered))
        predictions, known = self._predictions(output.logits, labels)
        likelihood = task.log_likelihood(predictions.logits, predictions.targets, None) * known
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
            counts, logits, labels = map(torch.cat, zip(*self._evaluated, strict=True))
            (phrases, eojeols), (predictions, known) = (
                counts.sum(0),
                self._predictions(logits, labels),
            )
            scores = {"phrase_ratio": (phrases / eojeols.clamp(min=1)).item()}
            if rows := int(known.sum()):
                scores |= self.model.task.score(predictions.take(known)) | {"rows": rows}
            prefix = kwargs.get("metric_key_prefix", "eval")
            for name, value in scores.items():
                output.metrics.setdefault(f"{prefix}_{name}", value)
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
        if self.args.should_save and not self.is_in_train and self.state.log_history:
            self.save_results(pickle.parent)

    def save_results(self, folder: Path, model_labelled: bool = False) -> None:
        """Write the validation scores and the log, unless a file of the user's has that name."""
        results: JsonObject = {
            "validation": self.validation_scores,
            "history": self.state.log_history,
        }
        results |= {"model_labelled": True} if model_labelled else {}
        if not (file := folder / RESULTS).exists() or holds_results(file):
            content = json.dumps(results, ensure_ascii=False, indent=1)
            file.write_text(content, encoding="utf-8", errors="backslashreplace")

    def _predictions(self, logits: Tensor, labels: Tensor) -> tuple[Predictions, Tensor]:
        """Also return which rows have a label."""
        config = self.model.config
        targets, known = self.model.task.targets(labels, config.num_labels, config.value_offset)
        logits = (logits - config.value_offset).float()
        return Predictions.of(logits, targets, config.thresholds), known

    def _run_epoch(self, *args: Any, **kwargs: Any) -> None:
        # Resumed from its last checkpoint, the stock loop would take one step too many, and no
        # callback is asked before that step.
        if self.state.global_step < self.state.max_steps:
            super()._run_epoch(*args, **kwargs)


def _check_tokenizer(tokenizer: HSKTokenizer, config: ModelConfig) -> None:
    if (analyzer := tokenizer.analyzer) != config.analyzer:
        raise InputError(f"the tokenizer uses {analyzer}: set HSKConfig(analyzer={analyzer!r})")
    if tokenizer.vocab_size > config.vocab_size:
        raise InputError(f"the tokenizer has more pieces: set vocab_size={tokenizer.vocab_size}")
    if config.prior in ("treebank", "rules") and not tokenizer.text_encoder.config.analyzes:
        logger.warning(
            "the prior %s cuts by morphemes, and this tokenizer gives none, so the phrases will be "
            "poor; make one with HSKTokenizer.train, or with hsk train --analyze-texts",
            config.prior,
        )
