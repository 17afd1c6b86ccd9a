import pytest
import torch

from hsk_hf import HSKTrainer, Recipe
from hsk_hf.text.morphology import ENDING, Ending
from hsk_hf.training.objectives import drop_spaces
from tests.helpers import SAMPLE, TEXTS


def test_spaces_go_at_the_rate_asked_but_never_between_sentences(tokenizer):
    torch.manual_seed(0)
    inputs = dict(tokenizer([" ".join(TEXTS[:3])] * 400, return_tensors="pt"))
    inputs["phrase_ends"] = before = inputs["eojeol_ends"]
    dropped = drop_spaces(inputs, 0.25)
    gone, closes = (
        before > dropped["eojeol_ends"],
        inputs["morphology"][..., ENDING] == Ending.SENTENCE,
    )
    assert not (gone & closes).any()
    assert (gone.sum() / (before.sum() - closes.sum())).item() == pytest.approx(0.25, abs=0.02)
    assert torch.equal(dropped["phrase_ends"], dropped["eojeol_ends"])


@pytest.mark.slow
def test_the_warm_up_drops_spaces_and_the_policy_sees_them_all(tmp_path):
    trainer = HSKTrainer(**Recipe(SAMPLE, tmp_path, max_steps=4, prior="rules").trainer_arguments)
    joined = []

    def watch(model, _, inputs):
        written = inputs["morphology"].any(-1)
        joined.append(bool((written & ~inputs["eojeol_ends"].bool()).any()))

    trainer.model.register_forward_pre_hook(watch, with_kwargs=True)
    trainer.train()
    assert joined == [True, True, False, False]
