"""The trainer's uploads to the Hub."""

import tempfile
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi
from transformers import TrainerCallback
from transformers.trainer_utils import HubStrategy

from hsk_hf.saving.hub import create_repository, upload
from hsk_hf.writers.card import write_card


def push_trainer(
    trainer: Any,
    commit_message: str | None = "End of training",
    blocking: bool = True,
    token: str | None = None,
    revision: str | None = None,
    private: bool | None = None,
    **card: Any,
) -> Any:
    """`Trainer.push_to_hub`, but from a fresh folder that holds only the model and its card."""
    args = trainer.args
    trainer.callback_handler.on_push_begin(args, trainer.state, trainer.control)
    trainer.save_model(_internal_call=True)
    if not trainer.is_world_process_zero():
        return None
    name = trainer.hub_model_id or args.hub_model_id or Path(args.output_dir).absolute().name
    private = args.hub_private_repo if private is None else private
    trainer.hub_model_id = create_repository(name, private, token or args.hub_token)
    card.setdefault("model_name", trainer.hub_model_id.rpartition("/")[2])
    trainer.create_model_card(**card)
    scratch = tempfile.TemporaryDirectory()
    trainer.model.save_pretrained(scratch.name)
    if trainer.processing_class is not None:
        trainer.processing_class.save_pretrained(scratch.name)
    write_card(Path(scratch.name), trainer, **card)

    def send() -> Any:
        with scratch:
            folder = Path(scratch.name)
            return upload(
                folder,
                [file.relative_to(folder).as_posix() for file in folder.rglob("*.*")],
                trainer.hub_model_id,
                commit_message or "Upload model",
                token=token or args.hub_token,
                revision=revision or args.hub_revision,
            )

    return send() if blocking else HfApi().run_as_future(send)


class PushOnSave(TrainerCallback):
    """Takes over the `hub_strategy`s under which the stock trainer uploads all of `output_dir`."""

    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer
        self._strategy = HubStrategy.END

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if args.hub_strategy != HubStrategy.END:
            self._strategy, args.hub_strategy = args.hub_strategy, HubStrategy.END

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if args.push_to_hub and self._strategy != HubStrategy.END:
            self._trainer.push_to_hub(f"Training in progress, step {state.global_step}")

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        args.hub_strategy, self._strategy = self._strategy, HubStrategy.END
