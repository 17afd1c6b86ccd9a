"""The MT baseline, as we read it: translate every text, and classify the translations."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from tqdm.auto import trange
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from hsk_hf.io.labels import Corpus
from scripts.experiments.baselines.peers import score_svm
from scripts.experiments.trial import Trial
from scripts.runs import Figures, remember

SHARD_TEXTS, BATCH_TEXTS, MAX_TOKENS = 1024, 32, 512


def score_translation(trial: Trial, translator: str) -> Figures:
    folder = trial.out / f"translations-{hashlib.sha256(translator.encode()).hexdigest()[:8]}"
    folder.mkdir(exist_ok=True)
    texts = translate(trial.corpus.texts + trial.test.texts, translator, folder)
    size = len(trial.corpus.texts)
    return score_svm(
        Corpus(texts[:size], trial.corpus.labels), Corpus(texts[size:], trial.test.labels)
    )


def translate(texts: Sequence[str], translator: str, folder: Path) -> list[str]:
    """Greedily, in shards that `folder` keeps. A text is cut at `MAX_TOKENS`."""
    tokenizer: Any = AutoTokenizer.from_pretrained(translator)
    model: Any = AutoModelForSeq2SeqLM.from_pretrained(translator)
    model.to("cuda" if torch.cuda.is_available() else "cpu")

    def translate_shard(shard: Sequence[str]) -> list[str]:
        found: dict[str, str] = {}
        by_length = sorted(shard, key=len)
        for first in range(0, len(shard), BATCH_TEXTS):
            batch = by_length[first : first + BATCH_TEXTS]
            inputs = tokenizer(
                batch, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt"
            ).to(model.device)
            room = min(2 * inputs["input_ids"].shape[1], MAX_TOKENS - 1)
            output = model.generate(**inputs, max_new_tokens=room, num_beams=1, do_sample=False)
            found.update(
                zip(batch, tokenizer.batch_decode(output, skip_special_tokens=True), strict=True)
            )
        return [found[text] for text in shard]

    return [
        text
        for at in trange(0, len(texts), SHARD_TEXTS, desc="Translating", delay=2)
        for text in remember(folder / f"{at}.json", translate_shard, texts[at : at + SHARD_TEXTS])
    ]
