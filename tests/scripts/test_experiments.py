"""The paper's baselines, and the command that runs them."""

import itertools
import json
import random
import sys

import numpy as np
import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast, T5Config, T5ForConditionalGeneration

from hsk_hf import HSKError, InputError
from hsk_hf.model.batches import collate
from hsk_hf.text.analysis import analyze
from hsk_hf.text.encoding import ROW_WIDTH, by_input
from scripts.experiments import __main__ as experiments
from scripts.experiments import ablation, paper
from scripts.experiments.baselines import fitting, networks, structured
from scripts.experiments.baselines.translation import translate
from scripts.experiments.baselines.tuning import Fitted, tune
from scripts.experiments.trial import prepare, split
from scripts.runs import read
from tests.helpers import NEW_TEXTS, SAMPLE, TEXTS, narrow


def network_of(name, tokenizer):
    torch.manual_seed(0)
    topics = [torch.rand(tokenizer.vocab_size, 5)] if name == "t-blstm-cnn" else []
    return fitting.NETWORKS[name](torch.randn(tokenizer.vocab_size, 16), 4, *topics)


@pytest.fixture(scope="module")
def examples(tokenizer):
    return [{**tokenizer(text), "labels": row % 4} for row, text in enumerate(TEXTS)]


@pytest.mark.parametrize("name", fitting.NETWORKS)
def test_padding_changes_no_logit(name, tokenizer, examples):
    network = network_of(name, tokenizer).eval()
    alone = torch.cat([network(collate([one])) for one in examples[:8]])
    torch.testing.assert_close(network(collate(examples[:8])), alone)


@pytest.mark.parametrize("name", ["id-lstm", "hs-lstm"])
def test_the_classifier_trains_first_then_the_policy_then_both(name, tokenizer, examples):
    network, batch, trained = network_of(name, tokenizer), collate(examples[:8]), []
    for progress in (0.1, 0.55, 0.9):
        network.zero_grad()
        network.loss(batch, batch["labels"], progress).backward()
        parts = network.words.weight_ih, network.policy.weight
        trained.append([part.grad is not None and bool(part.grad.any()) for part in parts])
    assert trained == [[True, False], [False, True], [True, True]]


def test_id_lstm_reads_a_text_as_if_its_deleted_tokens_were_not_there(tokenizer, examples):
    network, batch = network_of("id-lstm", tokenizer).eval(), collate(examples[:1])
    deleted = torch.arange(batch["input_ids"].shape[1])[None] % 3 == 0
    rest = {name: batch[name][~deleted][None] for name in ("input_ids", "attention_mask")}
    expected = network.play(network.embed(rest), rest, network.warm_up_actions(rest)).logits
    torch.testing.assert_close(network.play(network.embed(batch), batch, deleted).logits, expected)


def test_hs_lstms_samples_have_the_chances_that_it_states(tokenizer):
    network, batch = network_of("hs-lstm", tokenizer), collate([tokenizer("비가 많이 왔다")] * 4000)
    with torch.no_grad():
        network.policy.weight *= 20
        episode = network.play(network.vectors(batch["input_ids"]), batch)
    cuts, kinds, counts = episode.actions.unique(dim=0, return_inverse=True, return_counts=True)
    assert len(cuts) == 4
    assert (cuts <= batch["eojeol_ends"][0]).all()
    torch.testing.assert_close(episode.log_prob.exp(), counts[kinds] / 4000, atol=0.03, rtol=0)


@pytest.mark.slow
def test_policy_gradient_teaches_id_lstm_to_delete_noise(monkeypatch):
    monkeypatch.setattr(fitting, "EPOCHS", 16)
    draw = random.Random(0)

    def example(label):
        ids = draw.sample([2 + label, 4, 4, 4, 4, 4], 6)
        zeros = by_input(np.zeros((6, ROW_WIDTH)))
        return zeros | {"input_ids": ids, "attention_mask": [1] * 6, "labels": label}

    rows = [example(row % 2) for row in range(800)]
    torch.manual_seed(0)
    network, epochs = structured.IDLSTM(torch.randn(5, 32), 2), itertools.count()
    fitting.train(network, rows, 0.01, lambda _: next(epochs), draw)
    batch = collate(rows)
    episode = network.eval().play(network.embed(batch), batch)
    noise = batch["input_ids"] == 4
    assert episode.actions[noise].float().mean() > 0.9
    assert episode.actions[~noise].float().mean() < 0.1


def test_tokens_that_keep_company_share_their_topics():
    draw = np.random.default_rng(0)
    texts = [{"input_ids": draw.integers(0, 5, 20) + 5 * (row % 2)} for row in range(400)]
    topics = networks.topic_vectors(texts, 10, seed=0)
    overlap = topics @ topics.T
    assert overlap[:5, :5].min() > overlap[:5, 5:].max()


def test_only_the_rate_that_validates_best_is_tested():
    tested = []
    found = tune(lambda rate: Fitted(-abs(rate - 2), lambda: tested.append(rate) or {}), [1, 2, 3])
    assert (found["learning_rate"], tested) == (2, [2])


def test_a_rate_that_diverges_is_passed_over():
    def fit(rate):
        if rate > 2:
            raise FloatingPointError
        return Fitted(rate, dict)

    assert tune(fit, [1, 2, 3])["learning_rate"] == 2
    with pytest.raises(HSKError, match="diverged at every rate"):
        tune(fit, [3])


@pytest.fixture(scope="module")
def translator(tmp_path_factory):
    """An untrained T5, which turns each text into some other words."""
    folder = tmp_path_factory.mktemp("translator")
    words = ["<pad>", "</s>", "<unk>", *sorted({word for text in TEXTS for word in text.split()})]
    backend = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="<pad>").save_pretrained(folder)
    torch.manual_seed(0)
    shape = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    config = T5Config(
        vocab_size=len(words), decoder_start_token_id=0, initializer_factor=9.0, **shape
    )
    T5ForConditionalGeneration(config).save_pretrained(folder)
    return str(folder)


def test_translations_keep_their_order(translator, tmp_path_factory):
    forth, back = (
        translate(texts, translator, tmp_path_factory.mktemp("shards"))
        for texts in (TEXTS[:9], TEXTS[8::-1])
    )
    assert forth == back[::-1] != back


@pytest.mark.slow
def test_the_command_runs_every_model_once(translator, tmp_path, monkeypatch, capsys):
    gold = tmp_path / "gold.txt"
    gold.write_text("".join(text.replace(" ", " | ", 1) + "\n" for text in NEW_TEXTS), "utf-8")
    out = tmp_path / "out"
    command = ["models", SAMPLE, "--out", out, "--phrases", gold, "--translator", translator]
    command += ["--max-steps", 10, "--seeds", 1, "--test", SAMPLE]
    monkeypatch.setattr(sys, "argv", ["", *map(str, command)])
    monkeypatch.setattr(fitting, "EPOCHS", 8)
    monkeypatch.setattr(fitting, "LEARNING_RATES", (0.01,))
    monkeypatch.setattr(fitting, "MIN_STEPS_PER_EPOCH", 5)
    experiments.main()
    runs = {file.stem: json.loads(file.read_bytes()) for file in out.glob("*-1.json")}
    assert len(runs) == 10
    assert all(run["parameters"] for run in runs.values())
    # Tested on the rows that it learned, each beats chance, 0.25. The translator gives only noise.
    assert all(run["macro_f1"] > 0.4 for name, run in runs.items() if name != "mt-1")
    assert {name for name, run in runs.items() if "gold_span_f1" in run} == {"small-1", "hs-lstm-1"}
    first = capsys.readouterr().out
    monkeypatch.setattr(experiments, "run", None)
    experiments.main()
    assert first.endswith(capsys.readouterr().out)
    del sys.argv[-2:]
    with pytest.raises(InputError, match="holds runs on other data"):
        experiments.main()


def test_a_trial_may_take_fewer_rows_and_only_the_texts_openings(tmp_path, monkeypatch):
    command = ["models", SAMPLE, "--test", SAMPLE, "--out", tmp_path, "--rows", 40]
    monkeypatch.setattr(sys, "argv", ["", *map(str, command), "--characters", "12"])
    trial = experiments.read_task(experiments.parse_arguments())
    assert trial.test.texts == [text[:12] for text in TEXTS]
    learned = list(zip(trial.corpus.texts, trial.corpus.labels, strict=True))
    assert len(learned) == 40
    assert set(learned) < set(zip(trial.test.texts, trial.test.labels, strict=True))


@pytest.mark.slow
def test_each_condition_of_the_papers_model_trains_differently(tmp_path, monkeypatch):
    narrow(monkeypatch, "paper", num_hidden_layers=1)
    monkeypatch.setattr(paper, "TRAINING_ROWS", 48)
    monkeypatch.setattr(paper, "SCORED_ROWS", 30)
    monkeypatch.setitem(paper.PUBLISHED, "per_device_train_batch_size", 24)
    monkeypatch.setattr(sys, "argv", ["", str(SAMPLE), "--out", str(tmp_path)])
    paper.main()
    runs = [json.loads((tmp_path / f"{name}-1.json").read_bytes()) for name in paper.CONDITIONS]
    assert len({run["training_loss"] for run in runs}) == len(runs)


@pytest.mark.slow
def test_each_condition_of_the_ablation_trains_another_network(monkeypatch):
    narrow(monkeypatch, "small", syllable_buckets=0)
    monkeypatch.setattr(ablation, "STEPS", 4)
    monkeypatch.setattr(ablation, "BATCH_SIZE", 16)
    prepared = prepare(*split(read(SAMPLE), 1), base="none", prior="treebank")
    examples = [prepared.tokenizer.encode_analysis(x, offsets=True) for x in analyze(NEW_TEXTS)]
    sums, phrases = set(), {}
    for name, condition in ablation.CONDITIONS.items():
        model = ablation.train(prepared, condition, 1)
        assert model.hsk.policy.score.weight.any() != ("masked_steps" in condition.arguments)
        assert not (model.config.lexicon_size or model.config.novelty_size)
        sums.add(sum(weights.double().sum().item() for weights in model.parameters()))
        phrases[name] = sum(map(len, ablation.answer(model, name, examples)[1]))
    assert len(sums) == len(ablation.CONDITIONS)
    assert phrases["no-phrases"] == len(NEW_TEXTS) < phrases["random-cuts"]
