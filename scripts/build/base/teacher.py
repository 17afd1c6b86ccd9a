"""Cache the teacher's sentence vectors, in shards that survive an interruption."""

import functools
import itertools
import logging
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

from hsk_hf.model.batches import has_bf16
from hsk_hf.text.encoding import length_batches
from scripts.build.base.texts import sentences_of

logger = logging.getLogger(__name__)

TEACHER = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
SHARD_TEXTS, BATCH_TOKENS, MAX_WORDS, MAX_TOKENS = 4000, 2000, 20, 64
# The share of each file. The encyclopedia has the most words that the others lack.
MIX = {
    **{"klue-sentences": 5, "kowiki-0": 3, "petitions": 2, "chat": 3},
    **{"news-comments": 2, "nsmc": 1},
}
# Opposites share their contexts, so plain text cannot tell them apart. The teacher can.
OPPOSITES = """
증가/감소 상승/하락 확대/축소 개선/악화 강화/약화 성공/실패 승리/패배 이익/손실
흑자/적자 급증/급감 급등/급락 인상/인하 상향/하향 향상/저하 호황/불황 찬성/반대
허용/금지 승인/거부 고용/해고 시작/중단 체결/파기 안전/위험 유리/불리 긍정/부정
만족/실망 칭찬/비판 성장/후퇴 늘었/줄었 늘어/줄어 늘리/줄이 늘렸/줄였 올랐/떨어졌
높았/낮았 높아/낮아 높은/낮은 좋았/나빴 좋은/나쁜 많았/적었 이겼/졌 얻었/잃었
"""
# The teacher's direction from bad to good is the mean of these differences.
ANCHORS = [
    ("좋은 소식이다", "나쁜 소식이다"),
    ("상황이 나아졌다", "상황이 악화되었다"),
    ("계획이 성공했다", "계획이 실패했다"),
    ("정말 만족스럽다", "정말 실망스럽다"),
    ("오늘은 기쁘고 행복하다", "오늘은 슬프고 불행하다"),
    ("품질이 훌륭하다", "품질이 형편없다"),
    ("직원이 친절했다", "직원이 무례했다"),
    ("경제가 성장했다", "경제가 위축되었다"),
    ("우리 팀이 이겼다", "우리 팀이 졌다"),
    ("환자가 건강을 되찾았다", "환자가 건강을 잃었다"),
    ("쓰기에 편리하다", "쓰기에 불편하다"),
    ("사람들이 그를 칭찬했다", "사람들이 그를 비난했다"),
]
VALENCE_ODDS = 1.3  # The log-odds of one standard deviation in that direction.
_PAIRS = [pair.split("/") for pair in OPPOSITES.split()]
_OPPOSITE = {one: other for pair in _PAIRS for one, other in (pair, pair[::-1])}
_HAS_OPPOSITE = re.compile(rf"(?<![가-힣])(?:{'|'.join(_OPPOSITE)})")


class Taught(NamedTuple):
    texts: list[str]
    senses: Tensor  # The main directions of each text's vector, at unit length.
    valences: Tensor  # The probability that it is favourable.


def texts_to_teach(data: Path) -> Iterator[str]:
    """Sentences, short stretches of them, and pairs that differ in one opposite."""
    draws = random.Random(0)
    files = {name: iter(sentences_of(data, name)) for name in MIX}
    everything = [one for name in (*MIX, "kowiki-1") for one in sentences_of(data, name)]
    # A predicate comes late, and it is the predicate that says which way a thing went.
    opposed = [one for one in everything if _HAS_OPPOSITE.search(" ".join(one.split()[-3:]))]
    draws.shuffle(opposed)
    while True:
        for name in draws.choices(list(MIX), list(MIX.values()), k=5):
            words = next(files[name], draws.choice(everything)).split()
            yield " ".join(words[-MAX_WORDS:])
        for _ in range(4):
            words = draws.choice(sentences_of(data, draws.choice(list(MIX)))).split()
            start = draws.randrange(len(words))
            yield " ".join(words[start : start + draws.randint(1, 3)])
        text = " ".join((opposed or [draws.choice(everything)]).pop().split()[-10:])
        yield text
        if found := list(_HAS_OPPOSITE.finditer(text)):
            last = found[-1]
            yield text[: last.start()] + _OPPOSITE[last[0]] + text[last.end() :]


@functools.cache
def _teacher() -> tuple[Any, Any]:
    dtype = torch.bfloat16 if has_bf16(torch.device("cpu")) else torch.float32
    model = AutoModel.from_pretrained(TEACHER, dtype=dtype)
    return AutoTokenizer.from_pretrained(TEACHER), model


@torch.no_grad()
def teacher_vectors(texts: list[str]) -> Tensor:
    tokenizer, model = _teacher()
    ids = tokenizer(texts, truncation=True, max_length=MAX_TOKENS)["input_ids"]
    vectors = torch.zeros(len(texts), model.config.hidden_size)
    for rows in length_batches([len(one) for one in ids], BATCH_TOKENS):
        batch = tokenizer.pad({"input_ids": [ids[row] for row in rows]}, return_tensors="pt")
        mask = batch["attention_mask"][..., None]
        vectors[rows] = (model(**batch).last_hidden_state.float() * mask).sum(1) / mask.sum(1)
    return vectors


def cache_vectors(data: Path, folder: Path, shards: int) -> None:
    paths = [folder / f"{number:03}.npz" for number in range(shards)]
    if all(path.exists() for path in paths):
        return
    folder.mkdir(parents=True, exist_ok=True)
    stream = texts_to_teach(data)
    for path in paths:
        texts = list(itertools.islice(stream, SHARD_TEXTS))
        if not path.exists():
            unfinished = folder / "unfinished.npz"
            np.savez(unfinished, texts=texts, vectors=teacher_vectors(texts).half())
            unfinished.rename(path)
            logger.info("the teacher has read shard %s", path.stem)


def taught(data: Path, folder: Path, shards: int, size: int) -> Taught:
    cache_vectors(data, folder, shards)
    found = [np.load(folder / f"{number:03}.npz") for number in range(shards)]
    texts = [text for shard in found for text in shard["texts"].tolist()]
    vectors = torch.from_numpy(np.concatenate([shard["vectors"] for shard in found])).float()
    vectors = functional.normalize(vectors)
    vectors -= vectors.mean(0)
    directions = torch.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -size:]
    good, bad = (
        functional.normalize(teacher_vectors(list(side))) for side in zip(*ANCHORS, strict=True)
    )
    valences = vectors @ (good - bad).mean(0)
    valences = (VALENCE_ODDS * valences / valences.std()).sigmoid()
    return Taught(texts, functional.normalize(vectors @ directions), valences)
