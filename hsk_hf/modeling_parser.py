"""The parser as a transformers model, which is what `pipeline` and the Hub need of it."""

from typing import Any

from huggingface_hub.dataclasses import strict
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel

from hsk_hf.config import FORMAT_VERSION, check_format
from hsk_hf.errors import InputError
from hsk_hf.nn.parser import Parser


@strict
class HSKParserConfig(PreTrainedConfig):
    model_type = "hsk-parser"

    shape: dict | None = None
    format_version: int = FORMAT_VERSION


class HSKParserModel(PreTrainedModel):
    """Its tensors have the names that they have inside a classifier, so one file serves both."""

    config: HSKParserConfig
    _no_split_modules = ["HSKParserModel"]  # noqa: RUF012

    def __init__(self, config: HSKParserConfig) -> None:
        super().__init__(config)
        check_format(config.format_version)
        prior = nn.ModuleDict({"parser": Parser(config.shape or {})})
        self.hsk: Any = nn.ModuleDict({"prior": prior})
        self.post_init()

    @property
    def parser(self) -> Parser:
        return self.hsk.prior.parser

    @classmethod
    def from_pretrained(cls, name: Any, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        """In full precision, although the package's parser is stored in half."""
        wants_report = kwargs.pop("output_loading_info", False)
        kwargs |= {"dtype": "float32", "output_loading_info": True}
        loaded: Any = super().from_pretrained(name, *args, **kwargs)
        if missing := loaded[1]["missing_keys"]:
            raise InputError(f"the parser {name} is damaged: it lacks {min(missing)}")
        return loaded if wants_report else loaded[0]
