"""A long text is read in parts to save memory, which must not change its answer."""

import pytest
import torch

from hsk_hf.inference import run
from hsk_hf.model import packing as layout
from hsk_hf.saving.loading import load
from hsk_hf.text.analysis import analyze
from tests.helpers import TEXTS


@pytest.mark.slow
def test_parts_give_the_answer_of_the_whole(monkeypatch):
    model, tokenizer = load(None)
    texts = [" ".join(TEXTS), " ".join(TEXTS[:20]).replace(".", "")]
    encodings = [tokenizer.encode_analysis(one) for one in analyze(texts)]
    whole = list(run(model, encodings, explains=True))
    monkeypatch.setattr(layout, "PART_ITEMS", 23)
    parts = list(run(model, encodings, explains=True))
    torch.testing.assert_close(parts, whole, rtol=1e-4, atol=1e-4)
