"""Uploads to the Hub. They send a model's files by name, never all that lies in a folder."""

import contextlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

from hsk_hf.config import FOREIGN_FILE
from hsk_hf.errors import InputError, WriteError
from hsk_hf.io.files import NETWORK_ERRORS
from hsk_hf.saving.folders import holds_results
from hsk_hf.saving.loading import SavedFiles
from hsk_hf.saving.locations import RESULTS


def create_repository(name: str, private: bool | None, token: Any = None) -> str:
    """Do this first, so that a missing token does not show only after the training."""
    api = HfApi(token=token)
    try:
        repository = api.create_repo(name, private=private or None, exist_ok=True).repo_id
        is_exposed = private and not api.model_info(repository).private
    except (*NETWORK_ERRORS, ValueError) as error:
        raise InputError(f"cannot create {name} on the Hub: {error}") from error
    if is_exposed:
        raise InputError(f"{repository} exists and is public; make it private, or name another")
    return repository


def upload(
    folder: Path, names: Collection[str], repository: str, message: str = "Upload model", **how: Any
) -> Any:
    """Commit the files, and remove those of an earlier model of ours that this one lacks.

    `how` holds the `token` and the `revision`.
    """
    with _explaining_failed_upload(repository):
        remote, stale = SavedFiles(repository, **how), stale_tokenizer(names, repository, **how)
        if RESULTS not in names and remote.has(RESULTS) and holds_results(remote.path(RESULTS)):
            stale.append(CommitOperationDelete(RESULTS))
        files = [CommitOperationAdd(name, folder / name) for name in names]
        return HfApi().create_commit(repository, [*files, *stale], commit_message=message, **how)


def stale_tokenizer(names: Collection[str], repository: str, **how: Any) -> list:
    """Return the deletion of an encoder's tokenizer, if there is one that is not among `names`."""
    is_stale = FOREIGN_FILE not in names and HfApi().file_exists(repository, FOREIGN_FILE, **how)
    return [CommitOperationDelete(FOREIGN_FILE)] if is_stale else []


@contextlib.contextmanager
def _explaining_failed_upload(repository: str) -> Iterator[None]:
    try:
        yield
    except (*NETWORK_ERRORS, RuntimeError) as error:  # A large file's failure is a RuntimeError.
        raise WriteError(f"cannot upload to {repository}: {error}") from error
