"""Prediction shared among processes, in shards on disk that outlive a killed job."""

import contextlib
import datetime
import hashlib
import itertools
import json
import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch

from hsk_hf.document import Document
from hsk_hf.errors import InputError
from hsk_hf.inference.classifying import classify
from hsk_hf.inference.stream import chunks_of
from hsk_hf.saving.writing import replacing

logger = logging.getLogger(__name__)

# A shard is made of whole chunks, so its batches, and so its last digits, are those of one process.
SHARD_CHUNKS = 4
PATIENCE = datetime.timedelta(days=7)


class Shards:
    """They lie in a hidden folder beside `output`, which all machines must share.

    A shard is named by its texts and the model, so a changed input or model is never mixed in.
    """

    def __init__(self, output: Path, model: Any, tokenizer: Any, share: float | None) -> None:
        if not output.parent.is_dir():
            raise InputError(f"cannot write {output}: its folder does not exist")
        self._folder = output.with_name(f".{output.name}.shards")
        self._model, self._tokenizer, self._share = model, tokenizer, share
        config = model.config
        self._digest = hashlib.sha256(repr((share, config.id2label, config.thresholds)).encode())
        for values in model.state_dict().values():
            self._digest.update(values.cpu().flatten().view(torch.uint8).numpy())

    def work_on(self, documents: Iterable[Document]) -> bool:
        """Do this process's part, and wait for the others. True in the process that writes."""
        rank, count = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
        if count > 1:
            torch.distributed.init_process_group("gloo", timeout=PATIENCE)
        self._folder.mkdir(exist_ok=True)
        kept = 0
        for path, shard in itertools.islice(self._named(documents), rank, None, count):
            if path.exists():
                kept += 1
                continue
            found = classify(self._model, self._tokenizer, shard, evidence_share=self._share)
            with replacing(path) as temporary:
                temporary.write_text(json.dumps([one.to_dict() for one in found]), encoding="ascii")
        if kept:
            logger.info("process %d found %d shards finished", rank, kept)
        if count > 1:
            torch.distributed.barrier()
            torch.distributed.destroy_process_group()
        return rank == 0

    def answers(self, documents: Iterable[Document]) -> Iterator[Document]:
        for path, shard in self._named(documents):
            if not path.exists():
                raise InputError(
                    f"{path} is missing: the input changed, or the folder is not shared"
                )
            for document, answer in zip(shard, json.loads(path.read_bytes()), strict=True):
                document.take_answer(answer)
                yield document

    def remove(self) -> None:
        for path in (*self._folder.glob("shard-*.json"), *self._folder.glob(".hsk-*.partial")):
            path.unlink()
        with contextlib.suppress(OSError):  # Someone else put a file there.
            self._folder.rmdir()

    def _named(self, documents: Iterable[Document]) -> Iterator[tuple[Path, list[Document]]]:
        chunks = chunks_of(documents, None)
        while shard := list(itertools.chain.from_iterable(itertools.islice(chunks, SHARD_CHUNKS))):
            digest = self._digest.copy()
            digest.update(json.dumps([document.text for document in shard]).encode())
            yield self._folder / f"shard-{digest.hexdigest()[:32]}.json", shard
