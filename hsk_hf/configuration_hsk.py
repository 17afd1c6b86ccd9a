"""The transformers configs of a classifier, a base and a parser."""

from pathlib import Path
from typing import Any

from huggingface_hub.dataclasses import strict
from transformers import PreTrainedConfig

from hsk_hf.config import (
    FORMAT_VERSION,
    Architecture,
    Bookkeeping,
    FittedResults,
    JsonObject,
    ModelConfig,
    fields_of,
)
from hsk_hf.errors import choose
from hsk_hf.options import Location
from hsk_hf.presets import preset_of
from hsk_hf.saving import digests
from hsk_hf.saving.loading import BASE, PARSER, migrated
from hsk_hf.saving.locations import AUTO_MAP, CONFIG, for_transformers, write_shim
from hsk_hf.text.analyzers import ANALYZERS


class WithDigests(PreTrainedConfig):
    """A config that is migrated as it loads, and records its own digest when it is saved."""

    digests: dict | None = None

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        return super().from_dict(migrated(CONFIG, config_dict), **kwargs)

    @classmethod
    def get_config_dict(cls, name: Location, **kwargs: Any) -> Any:  # type: ignore[override]
        name, kwargs = for_transformers(name, kwargs)
        stored, unused = super().get_config_dict(name, **kwargs)
        return _of_classifier(stored), unused

    @classmethod
    def register_for_auto_class(cls, auto_class: object = "AutoConfig") -> None:
        """Do nothing: saving would then copy this module, which cannot run outside its package."""

    def to_json_file(self, json_file_path: Location, use_diff: bool = True) -> None:
        """Leave out the weights' digests, which only the code that writes the weights knows."""
        stored = self.to_diff_dict() if use_diff else self.to_dict()
        self.digests = digests.without_weights(self.digests) | digests.of_settings(CONFIG, stored)
        super().to_json_file(json_file_path, use_diff)


@strict
class HSKConfig(WithDigests, ModelConfig):
    __doc__ = "\n\n".join(str(part.__doc__) for part in (Architecture, FittedResults, Bookkeeping))
    model_type = "hsk"
    keys_to_ignore_at_inference = [  # noqa: RUF012
        *("phrase_ends", "importance", "hidden_states", "attentions")
    ]

    pad_token_id: int | None = 0

    def __post_init__(self, **kwargs: Any) -> None:
        if self.id2label is None and self.label2id:
            self.id2label = {int(index): name for name, index in self.label2id.items()}
        super().__post_init__(**kwargs)
        self.check()

    def validate_architecture(self) -> None:
        choose("analyzer", self.analyzer, ANALYZERS)

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        config_dict = _of_classifier(config_dict)
        if kwargs.get("label2id") and "id2label" not in kwargs:
            kwargs["id2label"] = {int(index): name for name, index in kwargs["label2id"].items()}
        loaded = super().from_dict(config_dict, **kwargs)
        (loaded[0] if isinstance(loaded, tuple) else loaded).check()  # Overrides skip validation.
        return loaded

    @classmethod
    def paper(cls, **kwargs: Any) -> "HSKConfig":
        """Return the paper's sizes. `HSKTrainer` then also trains at the paper preset's rates."""
        return cls(**fields_of(ModelConfig, preset_of("paper")) | kwargs)

    def to_json_file(self, json_file_path: Location, use_diff: bool = True) -> None:
        self.auto_map = dict(AUTO_MAP)
        super().to_json_file(json_file_path, use_diff)
        write_shim(Path(json_file_path).parent)


class HSKBaseConfig(HSKConfig):
    """Lets the Auto classes open a base. What it loads is the `HSKConfig` of a new classifier."""

    model_type = BASE.model_type

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        return HSKConfig.from_dict(config_dict, **kwargs)


@strict
class HSKParserConfig(WithDigests):
    model_type = PARSER.model_type

    shape: dict | None = None
    uses_packaged_weights: bool = False  # Its encoder is that of the package's base.
    format_version: int = FORMAT_VERSION


def _of_classifier(stored: JsonObject) -> JsonObject:
    """Return a classifier's settings as they are, and for a base's, those of a new classifier."""
    if stored.get("model_type") != BASE.model_type:
        return stored
    base = {"backbone": "base", "backbone_shape": migrated(CONFIG, stored)["shape"]}
    kept = {name: stored[name] for name in ("auto_map", "_commit_hash") if name in stored}
    loading = {"starts_from_base": True, "dtype": "float32"}  # A base may be stored in half.
    return fields_of(ModelConfig, preset_of("small", "base")) | base | kept | loading
