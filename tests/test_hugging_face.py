"""The habits of a Hugging Face user: the Auto classes, any trainer or loop, PEFT and pipelines."""

import json
import logging
from pathlib import Path

import pytest
import torch
from accelerate import Accelerator
from datasets import Dataset
from peft import AutoPeftModelForSequenceClassification, LoraConfig, get_peft_model
from safetensors.torch import load_file
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    BertConfig,
    BertForSequenceClassification,
    BertTokenizer,
    EarlyStoppingCallback,
    TextClassificationPipeline,
    Trainer,
    TrainingArguments,
    pipeline,
)

from hsk_hf import (
    HSKConfig,
    HSKForSequenceClassification,
    HSKModel,
    HSKTokenizer,
    HSKTrainer,
    HSKTrainingArguments,
    InputError,
    model_path,
    pretrain,
)
from hsk_hf.saving.loading import BASE, PARSER, SavedFiles, load, packaged_weights, parser_of_base
from hsk_hf.saving.locations import AUTO_MAP, SHIPPED_BASE, read_object, write_shim
from hsk_hf.saving.writing import BASE_FILES, save_base, write_plain_card
from tests.helpers import (
    CLASSES,
    FIXTURES,
    HSK,
    LABELS,
    NEW_TEXTS,
    ROOT,
    SAMPLE,
    TEXTS,
    TINY,
    free_port,
    from_pretrained,
    python,
    run,
    tiny_model,
)

NAMES = dict(enumerate(CLASSES))
NUMBERS = [CLASSES.index(label) for label in LABELS]
REASSIGNED = [(number + 1) % len(CLASSES) for number in NUMBERS]
CLASSIFIER, RATINGS = FIXTURES / "format-3-single-label", FIXTURES / "format-3-regression"


def rows(labels=LABELS):
    return Dataset.from_dict({"text": TEXTS, "label": labels})


def on_base(base=TINY["base"], **settings):
    model = AutoModelForSequenceClassification.from_pretrained(base, id2label=NAMES, **settings)
    return model, AutoTokenizer.from_pretrained(base)


def hsk_trainer(model, tokenizer, folder, labels=LABELS, settings=None, **kwargs):
    settings = {"max_steps": 4, "write_model_card": False, "use_cpu": True} | (settings or {})
    arguments = HSKTrainingArguments(str(folder), **settings)
    data = {"train_dataset": rows(labels), "processing_class": tokenizer}
    return HSKTrainer(model, arguments, **data, **kwargs)


def train_with_hsk(model, tokenizer, folder, labels):
    hsk_trainer(model, tokenizer, folder, labels, {"max_steps": 30, "learning_rate": 0.01}).train()


def train_with_stock(model, tokenizer, folder, labels, steps=90):
    settings = {"max_steps": steps, "learning_rate": 0.01, "per_device_train_batch_size": 32}
    arguments = TrainingArguments(folder, save_strategy="no", use_cpu=True, **settings)
    encoded = rows(labels).map(lambda batch: tokenizer(batch["text"]), batched=True)
    Trainer(model, arguments, train_dataset=encoded, processing_class=tokenizer).train()


@torch.no_grad()
def logits(model, tokenizer, texts=TEXTS):
    return model.eval()(**tokenizer(texts, padding=True, return_tensors="pt")).logits


def accuracy(model, tokenizer, labels):
    return (logits(model, tokenizer).argmax(1) == torch.tensor(labels)).float().mean()


@pytest.mark.parametrize("name", ["format-2-base", "format-3-pretrained"])
def test_the_five_lines_train_on_an_old_base(name, tmp_path):
    trainer = hsk_trainer(*on_base(FIXTURES / name), tmp_path)
    trainer.train()
    trainer.save_model()
    assert accuracy(*from_pretrained(tmp_path), NUMBERS) > 0.9


def test_the_five_lines_train_on_a_base_from_pretrain(tmp_path):
    pretrain(SAMPLE, base := tmp_path / "base", base=TINY["base"], max_steps=2)
    assert {file.name for file in base.iterdir()} >= set(BASE_FILES)
    model, tokenizer = on_base(base)
    hsk_trainer(model, tokenizer, tmp_path / "model").train()
    assert accuracy(model, tokenizer, NUMBERS) > 0.9


def test_a_saved_base_is_whole(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(
        "hsk_hf.saving.writing.parser_of_base", lambda _: PARSER.load(TINY["prior"])
    )
    save_base(BASE.load(TINY["base"]), tmp_path)
    assert {file.name for file in tmp_path.iterdir()} == set(BASE_FILES)
    monkeypatch.setattr(logging.getLogger("transformers"), "propagate", True)
    model, tokenizer = on_base(tmp_path)
    assert "UNEXPECTED" not in caplog.text
    expected = PARSER.load(TINY["prior"]).state_dict()
    for parser in (model.hsk.standalone_parser(), parser_of_base(SavedFiles(tmp_path))):
        torch.testing.assert_close(parser.state_dict(), expected)
    assert tokenizer.get_vocab() == HSKTokenizer.from_pretrained("base").get_vocab()


def test_the_shipped_base_has_todays_card_and_shim(tmp_path):
    config = read_object(SHIPPED_BASE / "config.json")
    assert config["auto_map"] == AUTO_MAP
    write_plain_card(tmp_path, "The HS-K base", config, "base")
    for file in (tmp_path / "README.md", write_shim(tmp_path)):
        assert file.read_text("utf-8") == (SHIPPED_BASE / file.name).read_text("utf-8")


def test_the_shipped_base_opens_with_its_weights_and_needs_training(hsk):
    model, tokenizer = on_base(model_path("base"))
    torch.testing.assert_close(model.hsk.embeddings.base.state_dict(), BASE.load().state_dict())
    assert type(AutoConfig.from_pretrained(model_path("base"))) is HSKConfig
    assert type(AutoModel.from_pretrained(TINY["base"], prior="none")) is HSKModel
    for task, start in (("text-classification", model_path("base")), ("phrase-structure", model)):
        with pytest.raises(InputError, match="needs training"):
            pipeline(task, model=start, tokenizer=tokenizer)
    assert "needs training" in hsk("predict", "비", "--model", "base", status=2).err


def test_our_classes_take_the_shipped_names():
    model, tokenizer = from_pretrained("sentiment")
    assert HSKConfig.from_pretrained("sentiment").labels == ["negative", "positive"]
    assert logits(model, tokenizer, ["지루한 영화", "최고의 영화"]).argmax(1).tolist() == [0, 1]
    with pytest.raises(InputError, match="news-topics"):
        model_path("topics")


def test_the_sentiment_model_keeps_its_own_meaning_layers_on_every_route(tmp_path):
    name = "hsk.embeddings.base.meaning.out.weight"
    stored = load_file(Path(model_path("sentiment"), "model.safetensors"))[name]
    assert not stored.equal(packaged_weights()[name].to(stored))
    model, tokenizer = from_pretrained("sentiment")
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    for loaded in (model, load("sentiment")[0], load(tmp_path)[0]):
        assert loaded.state_dict()[name].equal(stored)


def test_the_papers_config_builds_the_model_of_its_preset():
    config = HSKConfig.paper(num_hidden_layers=1)
    model = HSKForSequenceClassification(config)
    assert model.get_input_embeddings().embedding_dim == 256 and model.classifier.in_features == 512
    assert (config.preset, config.prior, HSKConfig.paper().num_hidden_layers) == (
        "paper",
        "none",
        8,
    )


def test_new_names_change_nothing_else():
    model, tokenizer = from_pretrained(CLASSIFIER)
    names = dict(enumerate("abcd"))
    renamed = AutoModelForSequenceClassification.from_pretrained(CLASSIFIER, id2label=names)
    assert renamed.config.label2id["c"] == 2
    assert logits(renamed, tokenizer).equal(logits(model, tokenizer))


@pytest.mark.parametrize("train", [train_with_hsk, train_with_stock])
def test_reassigned_classes_are_learned(train, tmp_path):
    model, tokenizer = from_pretrained(CLASSIFIER)
    assert accuracy(model, tokenizer, REASSIGNED) < 0.1
    train(model, tokenizer, tmp_path, REASSIGNED)
    model.save_pretrained(tmp_path)
    saved = HSKForSequenceClassification.from_pretrained(tmp_path)
    assert accuracy(saved, tokenizer, REASSIGNED) > 0.8


@pytest.mark.parametrize("train", [train_with_hsk, train_with_stock])
def test_a_rating_leaves_its_old_range(train, tmp_path):
    model, tokenizer = from_pretrained(RATINGS)
    values = [-4.0 - number for number in NUMBERS]
    train(model, tokenizer, tmp_path, values)
    assert (logits(model, tokenizer)[:, 0] - torch.tensor(values)).abs().mean() < 1.2


def test_a_rating_without_linear_heads_leaves_its_old_range_too(tmp_path):
    model, tokenizer = from_pretrained(RATINGS)
    hsk_trainer(
        model, tokenizer, tmp_path, [x + 1e6 for x in NUMBERS], {"linear_heads": False}
    ).train()
    train_with_stock(model, tokenizer, tmp_path, list(map(float, NUMBERS)), steps=2)
    assert logits(model, tokenizer).abs().max() < 100


def test_early_stopping_ends_the_warm_up_and_not_the_run(tmp_path):
    model, tokenizer = from_pretrained(CLASSIFIER)
    policy = model.hsk.policy.score.weight.clone()
    stop = EarlyStoppingCallback(1, early_stopping_threshold=10)
    settings = {"max_steps": 100, "eval_steps": 2, "write_model_card": True}
    extra = {"callbacks": [stop], "eval_dataset": rows().select(range(8))}
    (trainer := hsk_trainer(model, tokenizer, tmp_path, settings=settings, **extra)).train()
    steps = trainer.state.global_step
    assert trainer.policy_start == 4 < steps < 20
    assert not model.hsk.policy.score.weight.equal(policy)
    assert f"| `steps` | {steps} |" in (tmp_path / "README.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("settings", "extra", "expected"),
    [
        ({"optim": "sgd"}, {}, torch.optim.SGD),
        ({}, {"optimizer_cls_and_kwargs": (torch.optim.RMSprop, {})}, torch.optim.RMSprop),
    ],
)
def test_the_chosen_optimizer_is_used(settings, extra, expected, tmp_path):
    settings = settings | {"finish": False}
    (
        trainer := hsk_trainer(*from_pretrained(CLASSIFIER), tmp_path, LABELS, settings, **extra)
    ).train()
    assert type(trainer.optimizer.optimizer) is expected


@pytest.mark.parametrize("in_batches", [False, True])
def test_the_users_metrics_get_their_preprocessed_logits(in_batches, tmp_path):
    seen = []

    def compute_metrics(outputs, compute_result=True):
        seen.extend(outputs.predictions.tolist())
        return {"seen": len(seen)} if compute_result else None

    model, tokenizer = from_pretrained(CLASSIFIER)
    settings = {"batch_eval_metrics": in_batches, "per_device_eval_batch_size": 50}
    extra = {"preprocess_logits_for_metrics": lambda logits, _: logits.argmax(-1)}
    trainer = hsk_trainer(
        model, tokenizer, tmp_path, LABELS, settings, compute_metrics=compute_metrics, **extra
    )
    scores = trainer.evaluate(rows())
    assert seen == logits(model, tokenizer).argmax(1).tolist()
    assert scores["eval_seen"] == len(TEXTS) and scores["eval_accuracy"] > 0.9


def test_what_the_trainer_cannot_honour_is_refused_by_name(tmp_path):
    model, tokenizer = from_pretrained(CLASSIFIER)
    with pytest.raises(InputError, match="neftune_noise_alpha"):
        HSKTrainingArguments(tmp_path, neftune_noise_alpha=5)
    with pytest.raises(InputError, match="compute_loss_func"):
        hsk_trainer(model, tokenizer, tmp_path, compute_loss_func=print)
    with pytest.raises(InputError, match="PeftModel"):
        hsk_trainer(get_peft_model(model, LoraConfig(task_type="SEQ_CLS")), tokenizer, tmp_path)


def test_model_init_gives_the_model_that_passing_it_gives(tmp_path):
    model, tokenizer = on_base(prior="none")
    hsk_trainer(model, tokenizer, tmp_path).train()
    trainer = hsk_trainer(None, tokenizer, tmp_path, model_init=lambda: on_base(prior="none")[0])
    trainer.train()
    assert logits(trainer.model, tokenizer).equal(logits(model, tokenizer))


def test_the_trainer_keeps_a_readme_of_the_users(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    hsk_trainer(*from_pretrained(CLASSIFIER), tmp_path).create_model_card()
    assert (tmp_path / "README.md").read_text() == "mine"


@pytest.mark.parametrize("start", [TINY["base"], CLASSIFIER], ids=["base", "trained"])
def test_weights_that_accelerate_saved_load_with_their_config(start, tmp_path):
    model, tokenizer = on_base(start)
    model.save_pretrained(tmp_path)
    model.classifier.bias.data += torch.arange(4)
    Accelerator(cpu=True).save_model(model, tmp_path)
    model.config.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    torch.testing.assert_close(logits(*from_pretrained(tmp_path)), logits(model, tokenizer))
    assert load(tmp_path)[0].classifier.bias.equal(model.classifier.bias)


@pytest.mark.parametrize("start", [TINY["base"], CLASSIFIER], ids=["base", "trained"])
def test_a_lora_adapter_learns_and_is_saved_loaded_and_merged(start, tmp_path):
    model, tokenizer = on_base(start)
    model = get_peft_model(model, LoraConfig(task_type="SEQ_CLS"))
    before = accuracy(model, tokenizer, REASSIGNED)
    train_with_stock(model, tokenizer, tmp_path, REASSIGNED, steps=40)
    assert accuracy(model, tokenizer, REASSIGNED) > before + 0.1
    model.save_pretrained(adapter := tmp_path / "adapter")
    tokenizer.save_pretrained(adapter)
    expected = logits(model, tokenizer)
    for auto_class in (AutoModelForSequenceClassification, AutoPeftModelForSequenceClassification):
        loaded = auto_class.from_pretrained(adapter, id2label=NAMES)
        torch.testing.assert_close(logits(loaded, tokenizer), expected)
    for task in ("text-classification", "phrase-structure"):
        answers = pipeline(task, model=loaded, tokenizer=tokenizer)(TEXTS)
        assert [CLASSES.index(x["label"]) for x in answers] == expected.argmax(1).tolist()
    loaded.merge_and_unload().save_pretrained(tmp_path / "merged")
    merged = HSKForSequenceClassification.from_pretrained(tmp_path / "merged")
    torch.testing.assert_close(logits(merged, tokenizer), expected, atol=1e-3, rtol=1e-3)


def test_a_compiled_model_answers_and_trains():
    model, tokenizer = from_pretrained(CLASSIFIER)
    compiled = torch.compile(model)
    assert logits(compiled, tokenizer).equal(logits(model, tokenizer))
    inputs = tokenizer(NEW_TEXTS, padding=True, return_tensors="pt")
    compiled.train()(**inputs, labels=torch.arange(4)).loss.backward()
    assert model.classifier.weight.grad.any()


def test_the_trainer_runs_with_torch_compile(tmp_path):
    model, tokenizer = from_pretrained(CLASSIFIER)
    hsk_trainer(model, tokenizer, tmp_path, REASSIGNED, {"torch_compile": True}).train()
    assert accuracy(model, tokenizer, REASSIGNED) > 0.5


def test_the_config_may_ask_for_tuples():
    model, tokenizer = from_pretrained(CLASSIFIER)
    plain = HSKForSequenceClassification.from_pretrained(CLASSIFIER, return_dict=False)
    output = plain(**tokenizer(NEW_TEXTS, padding=True, return_tensors="pt"))
    assert type(output) is tuple and output[0].equal(logits(model, tokenizer, NEW_TEXTS))
    labels = pipeline("text-classification", model=plain, tokenizer=tokenizer)
    assert labels(TEXTS[0])[0]["label"] == LABELS[0]


def by_hand(layer, states):
    """One group through one attention layer: its weights, and its new states."""
    queries, keys, values = layer.project(layer.norm(states)).view(len(states), 3, 4, -1).unbind(1)
    scores = torch.stack([queries[:, head] @ keys[:, head].T for head in range(4)])
    weights = (scores / keys.shape[-1] ** 0.5).softmax(-1)
    mixed = torch.cat([weights[head] @ values[:, head] for head in range(4)], -1)
    return weights, states + layer.output(mixed)


@pytest.mark.parametrize("side", ["left", "right"])
@torch.no_grad()
def test_attentions_are_those_of_each_phrase_and_of_the_phrases_alone(side):
    tokenizer = HSKTokenizer.from_pretrained(CLASSIFIER)
    model = tiny_model(tokenizer, prior="none").eval()
    for weights in model.parameters():
        weights.mul_(3)  # Or all weights would be nearly equal.
    hierarchy = model.hsk.hierarchy
    inputs = tokenizer([*NEW_TEXTS, ""], padding=True, padding_side=side, return_tensors="pt")
    inputs["phrase_ends"] = inputs["eojeol_ends"] * (inputs["eojeol_ends"].cumsum(1) % 2 == 0)
    output = model(**inputs, output_attentions=True, output_hidden_states=True)
    inside, between, last = output.attentions
    for text in range(len(NEW_TEXTS)):
        places = inputs["attention_mask"][text].nonzero()[:, 0]
        stops = output.phrase_ends[text, places].nonzero()[:-1, 0] + 1
        expected, vectors = torch.zeros_like(inside[text]), []
        for phrase in places.tensor_split(stops):
            weights, states = by_hand(
                hierarchy.word_layers[0], output.hidden_states[0][text, phrase]
            )
            expected[:, phrase[:, None], phrase] = weights
            vectors.append((hierarchy.word_pooling.score(states).softmax(0) * states).sum(0))
        torch.testing.assert_close(inside[text], expected)
        states, count = torch.stack(vectors), len(vectors)
        layers = hierarchy.phrase_layers[0], hierarchy.encoder_layers[0].attention
        for layer, given in zip(layers, (between, last), strict=True):
            expected = torch.zeros_like(given[text])
            expected[:, :count, :count], states = by_hand(layer, states)
            torch.testing.assert_close(given[text], expected, atol=1e-4, rtol=1e-4)
    assert not inside[-1].any()
    torch.testing.assert_close(model.hsk(**inputs, output_attentions=True).attentions[1], between)
    assert model(**inputs).attentions is None
    assert not any(module._forward_pre_hooks for module in model.modules())


def test_other_models_get_the_stock_pipeline():
    sizes = {"hidden_size": 8, "num_attention_heads": 1, "intermediate_size": 8}
    bert = BertForSequenceClassification(BertConfig(vocab_size=8, num_hidden_layers=1, **sizes))
    labels = pipeline("text-classification", model=bert, tokenizer=BertTokenizer())
    assert type(labels) is TextClassificationPipeline and labels("a")[0]["label"][:5] == "LABEL"


def test_a_transformers_that_has_changed_still_imports(tmp_path):
    (tmp_path / "transformers.py").write_text("version = 99")
    code = "import hsk_hf, transformers; print(transformers.version)"
    assert python(code, cwd=tmp_path) == 99


TWO_RANKS = """
import json, sys, pandas, torch
from accelerate import Accelerator
from datasets import Dataset
from transformers import AutoModelForSequenceClassification, AutoTokenizer
from hsk_hf import HSKTrainer, HSKTrainingArguments

base, sample = sys.argv[1:]
rows = Dataset.from_pandas(pandas.read_table(sample))
names = dict(enumerate(sorted(set(rows["label"]))))
tokenizer = AutoTokenizer.from_pretrained(base)
model = AutoModelForSequenceClassification.from_pretrained(base, id2label=names)
arguments = HSKTrainingArguments("out", max_steps=10)
trainer = HSKTrainer(model, arguments, train_dataset=rows, processing_class=tokenizer)
trainer.train(); trainer.save_model()
report = {"ranks": arguments.world_size, "trained": sum(x.sum().item() for x in model.buffers())}

accelerator = Accelerator(cpu=True)
looped, optimizer = accelerator.prepare(model.train(), torch.optim.AdamW(model.parameters()))
for step in range(3):
    batch = rows.shard(28, 2 * step + accelerator.process_index)[:]
    labels = torch.tensor([model.config.label2id[name] for name in batch["label"]])
    optimizer.zero_grad()
    inputs = tokenizer(batch["text"], padding=True, return_tensors="pt")
    accelerator.backward(looped(**inputs, labels=labels).loss)
    optimizer.step()
report["idle"] = [n for n, x in model.named_parameters() if x.requires_grad and x.grad is None]
report["looped"] = sum(x.sum().item() for x in model.parameters())
json.dump(report, open(f"{accelerator.process_index}.json", "w"))
"""


@pytest.mark.slow
def test_the_five_lines_and_a_plain_loop_run_on_two_ranks(tmp_path):
    (tmp_path / "script.py").write_text(TWO_RANKS)
    config = ROOT / "accelerate_configs" / "two_cpu_processes.yaml"
    launch = HSK.with_name("accelerate"), "launch", "--config_file", config
    script = "script.py", TINY["base"], SAMPLE
    environment = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    run(*launch, "--main_process_port", free_port(), *script, environment=environment, cwd=tmp_path)
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    assert first == second and (first["ranks"], first["idle"]) == (2, [])
    assert accuracy(*from_pretrained(tmp_path / "out"), NUMBERS) > 0.9
