"""Uploads to the Hub. They send a model's files by name, never all that lies in a folder."""

import logging
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi

from hsk_hf.config import FOREIGN_FILE
from hsk_hf.errors import InputError, WriteError
from hsk_hf.io.files import NETWORK_ERRORS
from hsk_hf.saving.folders import holds_results, is_our_card
from hsk_hf.saving.loading import SavedFiles
from hsk_hf.saving.locations import CARD, CONFIG, CURVES, RESULTS, TOKENIZER_CONFIG

logger = logging.getLogger(__name__)

Token = str | bool | None
_IN_BLANK_CARDS = "This model card has been automatically generated."  # By transformers.


def create_repository(name: str, private: bool | None, token: Token = None) -> str:
    """Create the repository if it is new, and return its full name.

    Do this first, so that a missing token does not show only after the training.
    """
    api = HfApi(token=token)
    try:
        repository = api.create_repo(name, private=private or None, exist_ok=True).repo_id
        is_exposed = private and not api.model_info(repository).private
    except (*NETWORK_ERRORS, ValueError) as error:
        raise InputError(f"cannot create {name} on the Hub: {error}") from error
    if is_exposed:
        raise InputError(f"{repository} exists and is public; make it private, or name another")
    return repository


def push(
    save: Callable[[Path], object],
    name: str,
    private: bool | None = None,
    token: Token = None,
    **commit: Any,
) -> CommitInfo:
    """Upload what `save` writes into an empty folder. `commit` is as for `upload`."""
    with tempfile.TemporaryDirectory() as scratch:
        save(folder := Path(scratch))
        names = [file.relative_to(folder).as_posix() for file in folder.rglob("*.*")]
        return upload(folder, names, create_repository(name, private, token), token=token, **commit)


def upload(
    folder: Path,
    names: Collection[str],
    repository: str,
    commit_message: str | None = None,
    token: Token = None,
    revision: str | None = None,
    **commit: Any,
) -> CommitInfo:
    """Commit the files, and remove those of an earlier model of ours that this one lacks.

    `revision` is a branch, which is created if it is new. `commit` goes to `create_commit`.
    """
    api, remote = HfApi(token=token), SavedFiles(repository, token=token, revision=revision)
    try:
        if revision and not revision.startswith("refs/pr/") and not commit.get("create_pr"):
            api.create_branch(repository, branch=revision, exist_ok=True)
        stale = [FOREIGN_FILE] if TOKENIZER_CONFIG in names else []
        if CONFIG in names and remote.has(RESULTS) and holds_results(remote.path(RESULTS)):
            stale.append(RESULTS)
        if CARD in names and remote.has(CARD):
            if is_our_card(remote.path(CARD)):
                stale.append(CURVES)
            elif not _is_blank(remote.path(CARD)):
                logger.warning("%s keeps its own card, which should credit the weights", repository)
                names = set(names) - {CARD, CURVES}
        deleted = [CommitOperationDelete(x) for x in stale if x not in names and remote.has(x)]
        added = [CommitOperationAdd(name, folder / name) for name in sorted(names)]
        commit |= {"commit_message": commit_message or "Upload model", "revision": revision}
        return api.create_commit(repository, [*added, *deleted], **commit)
    except (*NETWORK_ERRORS, RuntimeError) as error:  # A large file's failure is a RuntimeError.
        raise WriteError(f"cannot upload to {repository}: {error}") from error


def _is_blank(card: Path) -> bool:
    """Return whether a card is empty, or is the form that transformers writes, still unfilled."""
    text = card.read_text("utf-8", "replace")
    body = text.split("---", 2)[-1] if text.startswith("---") else text
    return not body.strip() or (_IN_BLANK_CARDS in body and "# Model Card for Model ID" in body)
