import copy
import random

import numpy as np
import pytest
import torch
from datasets import ClassLabel, Dataset
from transformers import (
    DataCollatorWithPadding,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

from hsk_hf import HSKConfig, HSKTrainer, HSKTrainingArguments, InputError
from hsk_hf.model.batches import collate
from hsk_hf.training import glove, objectives
from hsk_hf.training.examples import DatasetReader
from hsk_hf.training.objectives import advantages, length_reward, perturbed, worst_perturbation
from tests.helpers import CLASSES, LABELS, TEXTS, predict, rollouts, tiny_model

DATA = Dataset.from_dict({"text": TEXTS, "label": LABELS})


def as_examples(dataset, tokenizer, config):
    return DatasetReader(tokenizer, config).read(dataset)[0]


@pytest.fixture
def make_trainer(tokenizer, tmp_path):
    """A trainer of the network alone, whose policy has no reward for cohesion."""

    def make(model=None, data=DATA, validation=None, callbacks=None, **settings):
        defaults = {"max_steps": 12, "per_device_train_batch_size": 16, "use_cpu": True}
        defaults |= {"finish": False, "cohesion_weight": 0}
        quiet = {"disable_tqdm": True, "write_model_card": False}
        return HSKTrainer(
            model=model or tiny_model(tokenizer),
            args=HSKTrainingArguments(str(tmp_path), **defaults | quiet | settings),
            train_dataset=data,
            eval_dataset=validation,
            processing_class=tokenizer,
            callbacks=callbacks,
        )

    return make


class Snapshots(TrainerCallback):
    def __init__(self, part):
        self.part, self.taken = part, []

    def on_step_end(self, args, state, control, model, **kwargs):
        weights = model.get_submodule(self.part).parameters()
        self.taken.append(torch.nn.utils.parameters_to_vector(weights).detach())

    on_train_begin = on_step_end

    def moves(self):
        return torch.stack(self.taken).diff(dim=0).abs().amax(1)


@pytest.mark.slow
def test_the_policy_moves_only_after_the_warm_up_and_then_gently(make_trainer, tokenizer):
    policy, prior, classifier = map(Snapshots, ("hsk.policy", "hsk.prior", "classifier"))
    trainer = make_trainer(
        tiny_model(tokenizer, prior="treebank"),
        callbacks=[policy, prior, classifier],
        max_steps=105,
        masked_steps=100,
        warmup_steps=0,
        lr_scheduler_type="constant",
    )
    trainer.train()
    assert not policy.moves()[:100].any()
    assert policy.moves()[100:].all()
    assert policy.moves().max() < 1.5 * trainer.args.learning_rate * trainer.args.suppression
    assert classifier.moves().all()
    assert not prior.moves().any()


@pytest.mark.slow
def test_policy_gradient_finds_the_cut_that_the_label_needs(make_trainer, tokenizer):
    """The label is the noun in the same phrase as a marker, and only a cut can tell which.

    Without positions, and with one noun on each side, the uncut text is a bag of words that fits
    both labels. No prior and no length reward hint at the cut.
    """
    draw = random.Random(0)
    rows = [(draw.sample(["바람", "금리"], 2), draw.choice(["오늘", "내일"])) for _ in range(256)]
    texts = [f"{first} 경기 {second} {filler}" for (first, second), filler in rows]
    labels = [int(first == "바람") for (first, _), _ in rows]
    model = tiny_model(tokenizer, prior="none", sentence_cuts=False, dropout=0, token_dropout=0)

    def hide_positions(module, inputs, output):
        return output * (torch.arange(32) < 24)

    model.hsk.embeddings.register_forward_hook(hide_positions)
    data = Dataset.from_dict({"text": texts, "label": labels})
    inputs = tokenizer(texts, padding=True, return_tensors="pt")

    def separated():
        """How often the sampled cuts part the two nouns."""
        ends = rollouts(model, inputs, 8).rollout_ends
        return ends[..., :2].amax(-1).float().mean().item()

    assert separated() < 0.6
    make_trainer(
        model,
        data,
        max_steps=300,
        length_weight=0,
        adversarial_norm=0,
        embedding_boost=1,
        target_ratio=0.5,  # One cut in each text of four words.
        learning_rate=0.01,
        suppression=1,
    ).train()
    assert separated() > 0.95
    uncut = model.eval()(**inputs, phrase_ends=torch.zeros_like(inputs["input_ids"])).logits
    assert (uncut.argmax(-1) == torch.tensor(labels)).float().mean() < 0.65
    assert model(**inputs).logits.argmax(-1).tolist() == labels


@pytest.mark.slow
def test_the_log_holds_both_phases(make_trainer):
    trainer = make_trainer(validation=DATA, logging_steps=3, masked_steps=0.5)
    trainer.train()
    steps = {entry["step"]: entry for entry in trainer.state.log_history if "loss" in entry}
    assert [steps[step]["phase"] for step in (3, 6, 9, 12)] == [1, 1, 2, 2]
    assert {"loss", "accuracy", "reward", "phrase_ratio", "policy_entropy", "kl"} <= set(steps[9])
    assert "reward" not in steps[6]
    scores = trainer.evaluate()
    assert scores["eval_rows"] == len(DATA)
    assert scores["eval_phrase_ratio"] == pytest.approx(trainer.model.config.target_ratio, abs=0.02)


@pytest.mark.slow
def test_the_best_checkpoint_is_of_the_second_phase(make_trainer):
    """The score that is to be highest only falls, so a warm-up checkpoint would win."""
    trainer = make_trainer(
        validation=DATA,
        eval_strategy="steps",
        eval_steps=10,
        max_steps=40,
        masked_steps=20,
        learning_rate=0.005,
        metric_for_best_model="loss",
        greater_is_better=True,
    )
    trainer.train()
    losses = [entry["eval_loss"] for entry in trainer.state.log_history if "eval_loss" in entry]
    assert losses[0] > losses[2] > losses[3]
    assert trainer.state.best_model_checkpoint.endswith("checkpoint-30")
    assert trainer.evaluate()["eval_loss"] == pytest.approx(losses[2])


@pytest.mark.slow
def test_the_warm_up_can_end_when_validation_is_stable(make_trainer):
    policy = Snapshots("hsk.policy")
    wrong = Dataset.from_dict({"text": TEXTS[:-1], "label": LABELS[1:]})
    trainer = make_trainer(
        validation=wrong,
        callbacks=[policy],
        eval_strategy="steps",
        eval_steps=5,
        max_steps=60,
        masked_steps=55,
        masked_patience=2,
        masked_cuts="none",
        learning_rate=0.02,
    )
    trainer.train()
    assert 15 <= trainer.policy_start < 55
    assert policy.moves().nonzero()[0].item() == trainer.policy_start
    first = next(entry for entry in trainer.state.log_history if "eval_loss" in entry)
    assert first["eval_phrase_ratio"] == pytest.approx(99 / len(" ".join(TEXTS[:-1]).split()))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prior", "wanted", "expected"),
    [("none", None, 0.29), ("none", 0.6, 0.6), ("treebank", 0.7, 0.7)],
)
def test_decoded_phrases_come_at_the_target_ratio(make_trainer, tokenizer, prior, wanted, expected):
    model = tiny_model(tokenizer, prior=prior)
    # The cuts of a policy that has hardly moved would turn on rounding errors.
    make_trainer(model, target_ratio=wanted, masked_steps=0, suppression=5).train()
    phrases = sum(len(found["phrases"]) for found in predict(model, tokenizer, TEXTS))
    assert phrases / len(" ".join(TEXTS).split()) == pytest.approx(expected, abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("stock", [False, True])
def test_accumulation_does_not_scale_the_gradient(make_trainer, tokenizer, tmp_path, stock):
    rows = [
        {**row, "phrase_ends": row["eojeol_ends"]}
        for row in as_examples(DATA.select(range(16)), tokenizer, tiny_model(tokenizer).config)
    ]

    def fixed_cuts(examples):
        batch = collate(examples)
        return batch | {"phrase_ends": batch["eojeol_ends"]}

    norms = []
    for parts in (1, 4):
        model = tiny_model(tokenizer, dropout=0, token_dropout=0)
        settings = {
            "per_device_train_batch_size": 16 // parts,
            "gradient_accumulation_steps": parts,
        }
        settings |= {"max_steps": 1, "logging_steps": 1, "use_cpu": True}
        trainer = make_trainer(model, rows, masked_steps=1, **settings)
        trainer.data_collator = fixed_cuts
        if stock:
            trainer = Trainer(model, TrainingArguments(str(tmp_path), **settings), fixed_cuts, rows)
        trainer.train()
        norms.append(trainer.state.log_history[0]["grad_norm"])
    assert norms[0] == pytest.approx(norms[1], rel=1e-4)


@pytest.mark.slow
def test_the_stock_trainer_and_collator_train_the_model(tokenizer, tmp_path):
    data = DATA.cast_column("label", ClassLabel(names=CLASSES))
    data = data.map(lambda rows: tokenizer(rows["text"]), batched=True)
    trainer = Trainer(
        tiny_model(tokenizer),
        TrainingArguments(str(tmp_path), max_steps=80, learning_rate=0.01, use_cpu=True),
        DataCollatorWithPadding(tokenizer),
        data,
    )
    trainer.train()
    found = trainer.predict(data)
    assert (found.predictions.argmax(-1) == found.label_ids).mean() > 0.9


@pytest.mark.parametrize("tokenised", [False, True])
def test_labels_may_be_names_indices_or_a_class_label(tokenizer, tokenised):
    config = HSKConfig(id2label={0: "a", 1: "b"})
    texts = Dataset.from_dict({"text": TEXTS[:3]})
    if tokenised:
        texts = texts.map(lambda row: tokenizer(row["text"]))
    reversed_names = texts.add_column("label", [0, 1, -1]).cast_column(
        "label", ClassLabel(names=["b", "a"])
    )
    forms = [texts.add_column("label", labels) for labels in (["b", "a", None], [1, 0, -100])]
    for data in (*forms, reversed_names):
        assert [row["labels"] for row in as_examples(data, tokenizer, config)] == [1, 0, -100]
    with pytest.raises(InputError, match="'c' is not one of the model's"):
        as_examples(texts.add_column("label", ["c"] * 3), tokenizer, config)


@pytest.mark.parametrize(("written", "shift"), [([0, 1, 2, 3, 4], 0), ([1, 2, 3, 4, 5], 1)])
def test_whether_numbers_are_names_or_indices_is_decided_once(
    make_trainer, tokenizer, written, shift
):
    def split(labels):
        return Dataset.from_dict({"text": TEXTS[: len(labels)], "label": labels})

    def trainer(training, validation):
        model = tiny_model(tokenizer, id2label=dict(enumerate("12345")), label2id=None)
        return make_trainer(model, split(training), split(validation))

    either, expected = [1, 2, 3, 4], [number - shift for number in (1, 2, 3, 4)]
    assert trainer(written, either).eval_dataset.labels.tolist() == expected
    last = trainer(either, written)
    assert last.train_dataset.labels.tolist() == expected
    assert last.predict(split(either)).label_ids.tolist() == expected
    with pytest.raises(InputError, match="not one of the model's"):
        last.predict(split([5 - 5 * shift]))


@pytest.mark.slow
def test_a_tokenised_dataset_and_a_stock_collator_train_the_same_model(make_trainer, tokenizer):
    plain = make_trainer()
    tokenised = make_trainer(data=DATA.map(lambda rows: tokenizer(rows["text"]), batched=True))
    tokenised.data_collator = DataCollatorWithPadding(tokenizer)
    for trainer in (plain, tokenised):
        trainer.train()
    torch.testing.assert_close(plain.model.state_dict(), tokenised.model.state_dict())


def test_unlabelled_rows_train_the_policy_alone(make_trainer, tokenizer):
    trainer = make_trainer(masked_steps=0, max_steps=1)
    trainer.train()
    batch = collate(trainer.train_dataset[:8])
    batch["labels"][:] = -100
    trainer.compute_loss(trainer.model.train(), batch).backward()
    assert trainer.model.hsk.policy.score.weight.grad.any()
    assert not trainer.model.hsk.embeddings.pieces.weight.grad.any()
    assert not trainer.model.classifier.weight.grad.any()


def test_the_adversary_beats_any_random_change_of_its_size(tokenizer):
    model = tiny_model(tokenizer).eval()
    inputs = dict(tokenizer(TEXTS[:4], padding=True, return_tensors="pt"))

    def loss_of(logits):
        return torch.nn.functional.cross_entropy(logits, torch.arange(4))

    worst = worst_perturbation(model, inputs, loss_of, 0.05)
    texts = worst.split(inputs["attention_mask"].sum(1).tolist())
    assert [change.norm().item() for change in texts] == pytest.approx([0.05] * 4)
    others = [worst[..., torch.randperm(24)] for _ in range(10)]
    losses = []
    for change in (worst, *others):
        with perturbed(model, change):
            losses.append(loss_of(model(**inputs).logits))
    assert losses[0] > max(losses[1:])


@pytest.mark.parametrize(("epsilon", "share"), [(1e-16, 1), (1.0, 0)])
def test_the_layers_and_the_vectors_each_move_at_their_rate(make_trainer, epsilon, share):
    """AdaBelief's first step is 1 / 0.9 of the rate, unless epsilon outweighs the gradient."""
    layers, vectors = map(Snapshots, ("hsk.hierarchy", "hsk.embeddings.pieces"))
    rates = {"learning_rate": 0.01, "layer_damping": 0.1, "embedding_boost": 2.0}
    plain = {"warmup_steps": 0, "weight_decay": 0, "max_steps": 1}
    make_trainer(callbacks=[layers, vectors], adam_epsilon=epsilon, **rates, **plain).train()
    assert 0.9 * layers.moves().item() / 0.001 == pytest.approx(share, abs=0.03)
    assert 0.9 * vectors.moves().item() / 0.02 == pytest.approx(share, abs=0.03)


def test_both_phases_run_in_bf16(make_trainer):
    trainer = make_trainer(validation=DATA, bf16=True)
    before = copy.deepcopy(trainer.model.hsk.policy.score.weight)
    trainer.train()
    assert all(weights.isfinite().all() for weights in trainer.model.parameters())
    assert not torch.equal(trainer.model.hsk.policy.score.weight, before)


def test_cooccurrences_equal_a_plain_count():
    draw = np.random.default_rng(0)
    texts = [draw.integers(6, size=length) for length in (1, 3, 30, 2)]
    expected = np.zeros((6, 6))
    for text in texts:
        for i, j in np.ndindex(len(text), len(text)):
            if 0 < abs(i - j) <= glove.WINDOW:
                expected[text[i], text[j]] += 1 / abs(i - j)
    np.testing.assert_allclose(glove.cooccurrences(texts, 6).toarray(), expected, rtol=1e-5)


def test_glove_puts_tokens_of_one_topic_together():
    draw = np.random.default_rng(0)
    texts = [10 * (row % 3) + draw.integers(10, size=8) for row in range(600)]
    texts += [draw.integers(30, size=8) for _ in range(200)]
    vectors = torch.nn.functional.normalize(glove.train_glove(texts, 30, 8, seed=0))
    nearest = (vectors @ vectors.T).fill_diagonal_(-1).argmax(1)
    assert torch.equal(nearest // 10, torch.arange(30) // 10)


@pytest.mark.slow
@pytest.mark.parametrize("common", [60, 72])
def test_balancing_frees_the_logits_from_the_classes_shares(make_trainer, tokenizer, common):
    """One text has two labels."""
    data = Dataset.from_dict({"text": ["비"] * 80, "label": [0] * common + [1] * (80 - common)})
    chances = {}
    for balance in (True, False):
        model = tiny_model(tokenizer, id2label={0: "a", 1: "b"})
        settings = {"max_steps": 60, "learning_rate": 0.01, "per_device_train_batch_size": 80}
        make_trainer(model, data, balance_classes=balance, adversarial_norm=0, **settings).train()
        chances[balance] = next(predict(model, tokenizer, ["비"]))["scores"]["a"]
    assert chances == pytest.approx({True: 1 / 2, False: common / 80}, abs=0.04)


@pytest.mark.slow
def test_the_kl_term_holds_the_policy_to_its_prior(make_trainer):
    drift = {}
    for weight in (0, 3):
        settings = {"masked_steps": 0, "max_steps": 40, "logging_steps": 10, "suppression": 10}
        trainer = make_trainer(kl_weight=weight, length_weight=3, adversarial_norm=0, **settings)
        trainer.train()
        drift[weight] = trainer.state.log_history[-2]["kl"]
    assert drift[3] < drift[0] / 3


@pytest.mark.slow
@pytest.mark.parametrize(("weight", "winner"), [(0.1, 0), (0.9, 1)])
def test_the_teachers_weight_decides_between_it_and_the_label(
    make_trainer, tokenizer, weight, winner
):
    taught = {"text": ["비"] * 16, "label": [0] * 16, "teacher_logits": [[0.0, 20, 0, 0]] * 16}
    settings = {"teacher_weight": weight, "balance_classes": False, "learning_rate": 0.02}
    trainer = make_trainer(data=Dataset.from_dict(taught), max_steps=20, **settings)
    trainer.train()
    assert next(predict(trainer.model, tokenizer, ["비"]))["label"] == CLASSES[winner]


def test_the_baseline_is_the_mean_of_the_texts_other_rollouts():
    rewards = torch.tensor([[1.0, 10], [2, 10], [6, 13]])
    assert advantages(rewards).tolist() == [[-3, -1.5], [-1.5, -1.5], [4.5, 3]]


def test_the_length_reward_peaks_at_its_target():
    ratios = torch.linspace(0.05, 1, 96)
    assert ratios[length_reward(ratios, 0.4).argmax()].item() == pytest.approx(0.4)


@pytest.mark.slow
@pytest.mark.parametrize("by", ["its optimum", "policy gradient"])
def test_cohesion_joins_the_words_that_predict_each_other(make_trainer, tokenizer, monkeypatch, by):
    """Each object is followed by a verb, and after a verb anything may come."""
    draw = random.Random(0)
    parts = ["밥을 먹고", "책을 읽고", "매우", "그 날씨", "아주"]
    texts = [" ".join(draw.choices(parts, k=4)) for _ in range(128)]
    model = tiny_model(tokenizer, prior="none")
    settings = {"masked_steps": 0, "max_steps": 60, "suppression": 10, "adversarial_norm": 0}
    if by == "its optimum":
        settings |= {"masked_steps": 1, "max_steps": 1}
    else:
        monkeypatch.setattr(objectives, "SHARPNESS", 0)
        settings["length_weight"] = 10  # Or it would first learn never to cut, and stay there.
    data = Dataset.from_dict({"text": texts, "label": [0, 1] * 64})
    make_trainer(model, data, cohesion_weight=1, target_ratio=0.62, **settings).train()
    (found,) = predict(model, tokenizer, ["책을 읽고 매우 밥을 먹고 그 날씨"])
    assert [one["text"] for one in found["phrases"]] == [
        "책을 읽고",
        "매우",
        "밥을 먹고",
        "그 날씨",
    ]
