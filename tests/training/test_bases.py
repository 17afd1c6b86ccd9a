"""A Hugging Face encoder as the base: a real BERT and a real RoBERTa, both tiny."""

import shutil

import pytest
import torch
from huggingface_hub import ModelCard
from hypothesis import given, settings
from safetensors.torch import load_file
from tokenizers import ByteLevelBPETokenizer
from transformers import (
    AutoConfig,
    AutoModel,
    AutoTokenizer,
    BertTokenizer,
    RobertaTokenizer,
    pipeline,
)

from hsk_hf import HSKTrainer, HSKTrainingArguments, InputError, Recipe, train
from hsk_hf.model.backbones import BACKBONES, FromScratch
from hsk_hf.saving.loading import BASE, load
from tests.helpers import (
    ANY_TEXT,
    LABELS,
    SAMPLE,
    TEXTS,
    assert_offsets_cover,
    assert_same_predictions,
    from_pretrained,
    predict,
    table,
    tiny_model,
    train_quickly,
)

SHAPE = {
    "hidden_size": 32,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
    "intermediate_size": 32,
}


def save_encoder(folder, kind):
    if kind == "bert":
        letters = sorted({letter for text in TEXTS for letter in text} - {" "})
        pieces = [
            "[PAD]",
            "[UNK]",
            "[CLS]",
            "[SEP]",
            "[MASK]",
            *letters,
            *(f"##{x}" for x in letters),
        ]
        tokenizer = BertTokenizer(
            {piece: at for at, piece in enumerate(pieces)}, do_lower_case=False
        )
    else:
        trained = ByteLevelBPETokenizer()
        trained.train_from_iterator(
            TEXTS, 900, special_tokens=["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        )
        folder.mkdir(exist_ok=True)
        trained.save_model(str(folder))
        tokenizer = RobertaTokenizer.from_pretrained(folder)
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    config = AutoConfig.for_model(
        kind, vocab_size=len(tokenizer), max_position_embeddings=100, **SHAPE
    )
    AutoModel.from_config(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module", params=["bert", "roberta"])
def encoder(request, tmp_path_factory):
    return save_encoder(tmp_path_factory.mktemp("encoder"), request.param)


@pytest.fixture(scope="module")
def untrained(encoder, tmp_path_factory):
    parts = Recipe(
        SAMPLE, tmp_path_factory.mktemp("unused"), base=encoder, prior="rules"
    ).trainer_arguments
    return parts["model"].eval(), parts["processing_class"]


@pytest.mark.slow
def test_the_encoder_reads_what_its_own_tokenizer_would_give_it(encoder, untrained):
    model, tokenizer = untrained
    seen = []
    hook = model.hsk.embeddings.encoder.register_forward_hook(lambda *call: seen.append(call[2]))
    model(**tokenizer(TEXTS[:2], padding=True, return_tensors="pt"))
    hook.remove()
    inputs = AutoTokenizer.from_pretrained(encoder)(
        [f" {x}" for x in TEXTS[:2]], padding=True, return_tensors="pt"
    )
    expected, real = AutoModel.from_pretrained(encoder)(**inputs), inputs["attention_mask"] > 0
    torch.testing.assert_close(seen[0].last_hidden_state[real], expected.last_hidden_state[real])


@settings(max_examples=40)
@given(ANY_TEXT)
def test_its_pieces_cover_any_text(untrained, text):
    assert_offsets_cover(untrained[1], text)


@pytest.mark.slow
def test_it_trains_and_answers_without_the_encoders_folder(tmp_path):
    base, folder = save_encoder(tmp_path / "base", "bert"), tmp_path / "model"
    train(SAMPLE, folder, base=base, max_steps=80, learning_rate=0.005, no_lexicon=True)
    before = load_file(base / "model.safetensors")["encoder.layer.0.output.dense.weight"]
    shutil.rmtree(base)
    assert ModelCard.load(folder / "README.md").data.base_model == "base"
    assert not torch.equal(
        load(folder)[0].hsk.embeddings.encoder.encoder.layer[0].output.dense.weight, before
    )
    found = pipeline("text-classification", str(folder))(TEXTS)
    assert sum(one["label"] == label for one, label in zip(found, LABELS, strict=True)) > 85
    long = pipeline("phrase-structure", str(folder))(text := " ".join([*TEXTS, "가" * 100]))
    assert " ".join(phrase["text"] for phrase in long["phrases"]) == text
    assert all(phrase["importance"] for phrase in long["phrases"][:5])


@pytest.mark.slow
def test_a_frozen_encoder_stays_as_it_is_and_the_probe_reads_it_beside_our_base(tmp_path):
    base, folder = save_encoder(tmp_path / "base", "bert"), tmp_path / "model"
    train_quickly(SAMPLE, folder, base=base, freeze_encoder=True, max_steps=6)
    for model, _ in (load(folder), from_pretrained(folder)):
        backbone, given = model.hsk.embeddings, load_file(base / "model.safetensors")
        assert all(torch.equal(x, given[name]) for name, x in backbone.encoder.state_dict().items())
        torch.testing.assert_close(backbone.base.state_dict(), BASE.load().state_dict())
        assert backbone.view_sizes == [*backbone.base.widths, SHAPE["hidden_size"]]
        assert all(part.any() for part in model.probe.weight.split(backbone.view_sizes))


def test_a_base_that_cannot_serve_gets_one_line(tmp_path):
    AutoConfig.for_model("gpt2").save_pretrained(tmp_path / "decoder")
    sound = save_encoder(tmp_path / "sound", "bert")
    (shutil.copytree(sound, tmp_path / "damaged") / "model.safetensors").write_bytes(b"cut")
    for options, message in (
        ({"base": tmp_path / "decoder"}, "not a text encoder"),
        ({"base": tmp_path / "damaged"}, "cannot use the base"),
        ({"base": sound, "granularity": "jamo"}, "cannot use --granularity jamo"),
        ({"freeze_encoder": True}, "needs --base with a Hugging Face encoder"),
    ):
        with pytest.raises(InputError, match=message):
            train(SAMPLE, tmp_path / "model", **options)


def test_an_encoder_that_does_not_know_the_texts_letters_is_refused(tmp_path):
    base = save_encoder(tmp_path / "base", "bert")
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcdefgh."]
    BertTokenizer({piece: at for at, piece in enumerate(pieces)}).save_pretrained(base)
    with pytest.raises(InputError, match=r"8\d% of the pieces of your texts are unknown"):
        train(SAMPLE, tmp_path / "model", base=base)


@pytest.mark.slow
def test_with_a_frozen_encoder_the_rate_applies_to_what_learns(tmp_path):
    base, moves = save_encoder(tmp_path / "base", "bert"), []
    for rate in (1e-5, 1e-3):
        options = {"base": base, "freeze_encoder": True, "learning_rate": rate, "max_steps": 2}
        arguments = Recipe(SAMPLE, tmp_path / str(rate), prior="rules", **options).trainer_arguments
        arguments["args"].finish, weights = False, arguments["model"].classifier.weight
        before = weights.detach().clone()
        HSKTrainer(**arguments).train()
        moves.append((weights - before).abs().max().item())
    assert moves[1] / moves[0] == pytest.approx(100, rel=0.2)


class OnTable(FromScratch):
    """Another backbone, which adds one fixed vector for each tag."""

    def __init__(self, config):
        super().__init__(config)
        self.tags = torch.nn.Embedding(128, config.embedding_size).requires_grad_(False)

    def token_vectors(self, batch, views):
        return super().token_vectors(batch, views) + self.tags(batch.tag_ids)


@pytest.mark.slow
def test_a_new_backbone_is_one_class_and_one_line(tokenizer, tmp_path, monkeypatch):
    monkeypatch.setitem(BACKBONES, "tags", OnTable)
    model, rows = tiny_model(tokenizer, backbone="tags"), table(TEXTS, LABELS)
    tags = model.hsk.embeddings.tags.weight.clone()
    args = HSKTrainingArguments(str(tmp_path), max_steps=2, write_model_card=False)
    trainer = HSKTrainer(model, args, train_dataset=rows, processing_class=tokenizer)
    trainer.train()
    trainer.save_model()
    expected = list(predict(model, tokenizer, TEXTS[:8]))
    for saved in (load(tmp_path), from_pretrained(tmp_path)):
        assert torch.equal(saved[0].hsk.embeddings.tags.weight, tags)
        assert not saved[0].hsk.embeddings.tags.weight.requires_grad
        assert_same_predictions(list(predict(*saved, TEXTS[:8])), expected)
