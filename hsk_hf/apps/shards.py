"""Prediction shared among processes, in shards on disk that outlive a killed job."""

import contextlib
import datetime
import hashlib
import itertools
import json
import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from hsk_hf import __version__
from hsk_hf.errors import InputError
from hsk_hf.inference import classify
from hsk_hf.io.files import locked, replacing
from hsk_hf.model.hsk import Classifier
from hsk_hf.text.document import Document, document_chunks
from hsk_hf.text.tokenizer import Tokenizer

logger = logging.getLogger(__name__)

# A shard is made of whole chunks, so its batches, and so its last digits, are those of one process.
SHARD_CHUNKS = 8
TIMEOUT = datetime.timedelta(days=7)


class Shards:
    """A job's shards lie in a hidden folder beside its output, which all machines must share.

    A job without an output file has a folder in the working one, named by its `settings`.
    A shard is named by its texts, the model and the release, so a change in any is never mixed in.
    """

    def __init__(
        self,
        output: Path | None,
        settings: str,
        model: Classifier,
        tokenizer: Tokenizer,
        **options: Any,
    ) -> None:
        if output and (output.is_dir() or not output.parent.is_dir()):
            cause = "it is a folder" if output.is_dir() else f"there is no folder {output.parent}"
            raise InputError(f"cannot write {output}: {cause}")
        if output and (output.is_file() or not output.exists()):  # Not a device or a pipe.
            self._conflict, place = f"another job is writing {output}", output.resolve()
        else:
            name = hashlib.sha256(settings.encode()).hexdigest()[:16]
            self._conflict, place = "the same job is running", Path(f"hsk-predict-{name}")
        self._folder = place.with_name(f".{place.name}.shards")
        self._rank = int(os.environ.get("RANK", 0))
        self._classify = lambda shard: classify(model, tokenizer, shard, **options)
        self._digest = hashlib.sha256(ascii((__version__, options, asdict(model.config))).encode())
        for values in model.state_dict().values():
            self._digest.update(values.cpu().flatten().view(torch.uint8).numpy())

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other jobs out of the folder."""
        conflict = f"{self._conflict}; wait for it, or name another --output"
        # The others wait for the first process before they start.
        with contextlib.nullcontext() if self._rank else locked(self._folder, conflict):
            yield
        if not self._rank:
            with contextlib.suppress(OSError):  # It holds shards, or someone else's file.
                self._folder.rmdir()

    def work_on(self, documents: Iterable[Document]) -> bool:
        """Do this process's part, and wait for the others. True in the process that writes."""
        rank, count = self._rank, int(os.environ.get("WORLD_SIZE", 1))
        if count > 1:
            torch.distributed.init_process_group("gloo", timeout=TIMEOUT)
        self._folder.mkdir(exist_ok=True)
        kept = 0
        for path, shard in itertools.islice(self._named(documents), rank, None, count):
            if path.exists():
                kept += 1
                continue
            answers = [document.to_dict() for document in self._classify(shard)]
            with replacing(path) as temporary:
                temporary.write_text(json.dumps(answers), encoding="ascii")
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

    def _named(self, documents: Iterable[Document]) -> Iterator[tuple[Path, list[Document]]]:
        chunks = document_chunks(documents)
        while shard := list(itertools.chain.from_iterable(itertools.islice(chunks, SHARD_CHUNKS))):
            digest = self._digest.copy()
            digest.update(json.dumps([document.text for document in shard]).encode())
            yield self._folder / f"shard-{digest.hexdigest()[:32]}.json", shard
