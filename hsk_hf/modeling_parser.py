"""The parser as a transformers model, which is what `pipeline` and the Hub need of it."""

from typing import Any

from huggingface_hub.dataclasses import strict
from torch import nn

from hsk_hf.config import FORMAT_VERSION
from hsk_hf.configuration_hsk import WithDigests
from hsk_hf.errors import InputError
from hsk_hf.model.parser import Parser, parser_of
from hsk_hf.modeling_hsk import CheckedModel
from hsk_hf.saving.loading import ENCODER, SavedFiles, packaged_encoder


@strict
class HSKParserConfig(WithDigests):
    model_type = "hsk-parser"

    shape: dict | None = None
    uses_packaged_weights: bool = False  # Its encoder is the package's base's.
    format_version: int = FORMAT_VERSION


class HSKParserModel(CheckedModel):
    """Its tensors have the names that they have inside a classifier, so one file serves both."""

    config: HSKParserConfig
    _no_split_modules = ["HSKParserModel"]  # noqa: RUF012

    def __init__(self, config: HSKParserConfig) -> None:
        super().__init__(config)
        prior = nn.ModuleDict({"parser": parser_of(config.shape or {})})
        self.hsk: Any = nn.ModuleDict({"prior": prior})
        if config.uses_packaged_weights:
            self._keys_to_ignore_on_load_missing = [Parser.prefix + ENCODER]
        self.post_init()

    @property
    def parser(self) -> Parser:
        return self.hsk.prior.parser

    @classmethod
    def from_pretrained(cls, *args: Any, **kwargs: Any) -> Any:
        """Load in full precision, although the package's parser is stored in half."""
        return super().from_pretrained(*args, **kwargs | {"dtype": "float32"})

    def finish_loading(self, files: SavedFiles, missing: set[str]) -> None:
        if missing:
            raise InputError(f"it is damaged, and lacks {min(missing)}")
        self.parser.load_state_dict(packaged_encoder(files.config), strict=False)
        self.config.uses_packaged_weights = False
        super().finish_loading(files, missing)
