"""The models of `hsk_hf.model` as transformers models."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers import initialization as init
from transformers.utils import ModelOutput

from hsk_hf.config import ModelConfig
from hsk_hf.configuration_hsk import HSKConfig, HSKParserConfig
from hsk_hf.errors import InputError
from hsk_hf.model.backbones import VECTOR_SCALE
from hsk_hf.model.base import Base
from hsk_hf.model.heads import Lexicon, Novelty, Phrases, Probe
from hsk_hf.model.hsk import Classifier, ClassifierState, PhraseEncoder, SelfAttention, Tokens
from hsk_hf.model.packing import Groups, Layout
from hsk_hf.model.parser import Parser, parser_of
from hsk_hf.model.priors import PhrasePrior
from hsk_hf.options import Location
from hsk_hf.saving.hub import push
from hsk_hf.saving.loading import (
    ENCODER,
    OLD_TENSOR_NAMES,
    SavedFiles,
    empty_buffers,
    explaining,
    packaged_encoder,
    packaged_weights,
    parser_of_base,
    write_config,
)
from hsk_hf.saving.locations import CONFIG, for_transformers, read_object, shipped_name
from hsk_hf.saving.writing import write_plain_card

Output = TypeVar("Output", bound=ModelOutput)
AttentionInputs = dict[SelfAttention, list[tuple[Tensor, Groups]]]  # A long text comes in parts.


@dataclass
class HSKModelOutput(ModelOutput):
    """
    Args:
        last_hidden_state: [texts, phrases, hidden], padded with zeros.
        pooler_output: [texts, hidden].
        phrase_ends: [texts, length], 1 at the last token of each phrase.
        hidden_states: On request, twice [texts, length, hidden]: each token's vector from the
            backbone, and the final state of its phrase.
        attentions: On request, each layer's weights. The first `num_word_layers` attend inside
            the phrases, [texts, heads, length, length], and the others between them,
            [texts, heads, phrases, phrases]. A row adds up to one, or is zero for padding.
    """

    last_hidden_state: Tensor | None = None
    pooler_output: Tensor | None = None
    phrase_ends: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


@dataclass
class HSKClassifierOutput(ModelOutput):
    """
    Args:
        loss: The loss of the config's `problem_type`, if labels were given.
        logits: [texts, labels].
        phrase_ends: [texts, length], 1 at the last token of each phrase.
        importance: [texts, length]. At a phrase's last token, how far the predicted label's
            log-odds would fall without the phrase.
        evidence: With `output_evidence`, [texts, length], 1 at each token of the evidence. A
            multi-label model gives [texts, length, labels].
        hidden_states, attentions: As in `HSKModelOutput`.
        text_vectors: [texts, size]. This and the next two come with `output_details`.
        novelty: [texts], above 1 for a text that is unlike the training texts.
        categories: [texts, length]. At an eojeol's last token, its category by the parser.
        state: With `output_state`, all that was computed on the way, without padding.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    phrase_ends: Tensor | None = None
    importance: Tensor | None = None
    evidence: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None
    text_vectors: Tensor | None = None
    novelty: Tensor | None = None
    categories: Tensor | None = None
    state: ClassifierState | None = None


class CheckedModel(PreTrainedModel):
    """A model whose files get digests when it is saved, and are checked when it is loaded."""

    _shipped: str | None = None  # The package's model that it was loaded from, for its card.

    @classmethod
    def register_for_auto_class(cls, auto_class: object = "AutoModel") -> None:
        """Do nothing: saving would then copy this module, which cannot run outside its package."""

    @classmethod
    def from_pretrained(
        cls, pretrained_model_name_or_path: Location | None, *args: Any, **kwargs: Any
    ) -> Any:
        if pretrained_model_name_or_path is None:
            return super().from_pretrained(None, *args, **kwargs)
        name, kwargs = for_transformers(pretrained_model_name_or_path, kwargs)
        wants_report = kwargs.pop("output_loading_info", False)
        adapter = dict(kwargs.get("adapter_kwargs") or {})
        # Without this, transformers looks for an adapter with a token in spite of `token=False`.
        kwargs["adapter_kwargs"] = {"token": kwargs.get("token")}
        loaded: Any = super().from_pretrained(name, *args, **kwargs, output_loading_info=True)
        model, report = loaded
        if not kwargs.get("variant"):
            with explaining(f"cannot load the model {name}"):
                model.finish_loading(SavedFiles(name, **kwargs), report["missing_keys"])
        model._shipped = shipped_name(name)
        if path := adapter.pop("_adapter_model_path", None):  # It must wrap the finished weights.
            model.load_adapter(path, kwargs.get("adapter_name"), adapter_kwargs=adapter)
        return (model, report) if wants_report else model

    def finish_loading(self, files: SavedFiles, missing: set[str]) -> None:
        files.check_weights(self)

    def save_pretrained(
        self,
        save_directory: Location,
        is_main_process: bool = True,
        state_dict: dict | None = None,
        push_to_hub: bool = False,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        """Save the model, and then write its config again with the digests of the weights."""
        super().save_pretrained(
            save_directory, is_main_process, state_dict and dict(state_dict), False, *args, **kwargs
        )
        if not self.should_save_on_this_rank(is_main_process):
            return
        folder = Path(save_directory)
        if SavedFiles(folder).has_weights():
            write_config(folder, read_object(folder / CONFIG))
        if push_to_hub:
            names = ("private", "token", "commit_message", "create_pr", "revision")
            commit = {name: kwargs[name] for name in names if name in kwargs}
            self.push_to_hub(kwargs.get("repo_id", folder.name), **commit)

    def push_to_hub(  # type: ignore[override]
        self,
        repo_id: str,
        *,
        max_shard_size: int | str = "50GB",
        tags: str | list[str] | None = None,
        **kwargs: Any,
    ) -> str:
        """Upload the model with a card that gives the weights' licence and credit."""
        all_tags = [*(self.model_tags or ()), *([tags] if isinstance(tags, str) else tags or ())]

        def save(folder: Path) -> None:
            self.save_pretrained(folder, max_shard_size=max_shard_size)
            write_plain_card(folder, repo_id.split("/")[-1], self.config, self._shipped, all_tags)

        return push(save, repo_id, **kwargs)


class HSKParserModel(CheckedModel):
    """The parser. Its tensors have the names that they have inside a classifier."""

    config: HSKParserConfig
    _no_split_modules = ["HSKParserModel"]  # noqa: RUF012

    def __init__(self, config: HSKParserConfig) -> None:
        super().__init__(config)
        prior = nn.ModuleDict({"parser": parser_of(config.shape or {})})
        self.hsk = nn.ModuleDict({"prior": prior})
        if config.uses_packaged_weights:
            self._keys_to_ignore_on_load_missing = [Parser.prefix + ENCODER]
        self.post_init()

    @property
    def parser(self) -> Parser:
        return cast(Parser, self.get_submodule("hsk.prior.parser"))

    @classmethod
    def from_pretrained(cls, *args: Any, **kwargs: Any) -> Any:
        """Load in full precision, although the package's parser is stored in half."""
        return super().from_pretrained(*args, **kwargs | {"dtype": "float32"})

    def finish_loading(self, files: SavedFiles, missing: set[str]) -> None:
        _refuse_missing(missing)
        self.parser.load_state_dict(packaged_encoder(files.config), strict=False)
        self.config.uses_packaged_weights = False
        super().finish_loading(files, missing)


def _refuse_missing(missing: set[str]) -> None:
    if missing:
        raise InputError(f"it is damaged, and lacks {min(missing)}")


class HSKPreTrainedModel(CheckedModel):
    config: HSKConfig
    base_model_prefix = "hsk"
    accepts_loss_kwargs = False
    _keys_to_ignore_on_load_unexpected = OLD_TENSOR_NAMES
    # The layers share one layout of the batch, so they stay on one device.
    _no_split_modules = ["HSKModel", "HSKForSequenceClassification"]  # noqa: RUF012

    def post_init(self) -> None:
        self._frozen = [name for name, x in self.named_parameters() if not x.requires_grad]
        elsewhere = (Base.prefix, Parser.prefix) if self.config.uses_packaged_weights else ()
        # `finish_loading` finds these, or they hold nothing.
        names = (*elsewhere, "training_checksums", *empty_buffers(self))
        self._keys_to_ignore_on_load_missing = [name.removeprefix("hsk.") for name in names]
        if self.config.starts_from_base:
            self._keys_to_ignore_on_load_missing = [r"^(?!(hsk\.)?embeddings\.base\.)"]
            self._keys_to_ignore_on_load_unexpected = [r"prior\.parser\."]  # It is loaded last.
        super().post_init()

    def finish_loading(self, files: SavedFiles, missing: set[str]) -> None:
        if self.config.uses_packaged_weights:
            weights = packaged_weights() | files.weights()
            packaged = {name.removeprefix("hsk."): x for name, x in weights.items()}
            self.base_model.load_state_dict(packaged, strict=False)
            self.config.uses_packaged_weights = False
        if self.config.starts_from_base:
            self._finish_loading_base(files, missing)
        for name in self._frozen:  # Loading makes every weight trainable.
            self.get_parameter(name).requires_grad_(False)
        super().finish_loading(files, missing)

    def _finish_loading_base(self, files: SavedFiles, missing: set[str]) -> None:
        _refuse_missing(missing)
        # The same start every time, as if the base had stored it.
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            new = type(self)(self.config)
        start = {name: x for name, x in new.named_parameters() if x.requires_grad}
        self.load_state_dict(start, strict=False)
        self.config.starts_from_base = False
        encoder = cast(HSKModel, self.base_model)
        if self.config.prior == "chunker" and encoder.set_chunker():
            return
        if self.config.prior in ("chunker", "parser"):
            encoder.set_parser(parser_of_base(files))

    def _hidden_states(
        self, wanted: bool | None, tokens: Tokens, phrases: Phrases
    ) -> tuple[Tensor, ...] | None:
        if not (self.config.output_hidden_states if wanted is None else wanted):
            return None
        layers = tokens.embeddings, phrases.states[phrases.tokens.index]
        return tuple(tokens.layout.unpack(states.T).permute(1, 2, 0) for states in layers)

    @contextmanager
    def _recording_attention(self, wanted: bool | None) -> Iterator[AttentionInputs]:
        """Keep what the attention layers read, since their kernels do not give their weights."""
        inputs: AttentionInputs = {}
        if not (self.config.output_attentions if wanted is None else wanted):
            yield inputs
            return
        thread = threading.get_ident()

        def record(layer: SelfAttention, arguments: tuple[Tensor, Groups]) -> None:
            if threading.get_ident() == thread:
                inputs.setdefault(layer, []).append(arguments)

        with ExitStack() as hooks:
            for layer in cast(HSKModel, self.base_model).hierarchy.modules():
                if isinstance(layer, SelfAttention):
                    hooks.enter_context(layer.register_forward_pre_hook(record))
            yield inputs

    def _attentions(
        self, inputs: AttentionInputs, layout: Layout, phrases: Phrases
    ) -> tuple[Tensor, ...] | None:
        def pad_tokens(values: Tensor) -> Tensor:
            return layout.unpack(values.movedim(0, -1)).movedim((-2, -1), (0, 1))

        weights = []
        for depth, (layer, parts) in enumerate(inputs.items()):
            pad = pad_tokens if depth < self.config.num_word_layers else phrases.texts.pad
            projected = layer.project(layer.norm(torch.cat([states for states, _ in parts])))
            queries, keys, _ = pad(projected).unflatten(-1, (3, layer.heads, -1)).unbind(2)
            scores = torch.einsum("tqhs,tkhs->thqk", queries, keys) * keys.shape[-1] ** -0.5
            group = pad(Groups(torch.cat([groups.ends for _, groups in parts])).index + 1)
            rows, columns = group[:, None, :, None], group[:, None, None, :]  # 0 is padding.
            weights.append(scores.masked_fill(rows != columns, -torch.inf).softmax(-1) * (rows > 0))
        return tuple(weights) or None

    def _returned(self, output: Output, return_dict: bool | None) -> Output | tuple:
        as_dict = self.config.return_dict if return_dict is None else return_dict
        return output if as_dict else output.to_tuple()

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        """Children come before their parents. `init` leaves loaded tensors alone."""
        if isinstance(module, nn.Linear):
            init.normal_(module.weight, std=(3 * module.in_features) ** -0.5)
            if module.bias is not None:
                init.zeros_(module.bias)
        elif isinstance(module, nn.Embedding | nn.LayerNorm):
            super()._init_weights(module)
        elif isinstance(module, PhrasePrior):
            tensors = module.state_dict(keep_vars=True)
            for name, weights in module.initial_state().items():
                init.copy_(tensors[name], weights)
        elif isinstance(module, PhraseEncoder):
            # Done here, since a module without tensors of its own is never passed in.
            init.zeros_(module.policy.score.weight)
            init.normal_(module.policy.tags.weight, std=0.2)
            if not module.embeddings.own_tokenizer:  # Beside the base, noise would only mislead.
                spread = 0 if module.config.backbone == "base" else VECTOR_SCALE
                init.normal_(module.embeddings.pieces.weight, std=spread)
            init.zeros_(module.ratio_bias)
            init.zeros_(module.decoding_bias)
        elif isinstance(module, Classifier):
            init.ones_(module.network_scale)
            init.zeros_(module.logit_bias)
        elif isinstance(module, Lexicon | Probe | Novelty):
            for buffer in module.buffers():
                init.zeros_(buffer)


class HSKModel(PhraseEncoder, HSKPreTrainedModel):
    """The backbone, the policy and the hierarchy, without a classification head."""

    config: HSKConfig

    def __init__(self, config: HSKConfig) -> None:
        super().__init__(config, config=config)
        self.post_init()

    @torch.compiler.disable  # Shapes follow from the texts, so each batch would be compiled anew.
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        tag_ids: Tensor | None = None,
        eojeol_ends: Tensor | None = None,
        char_ids: Tensor | None = None,
        morphology: Tensor | None = None,
        phrase_ends: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        return_dict: bool | None = None,
    ) -> HSKModelOutput | tuple:
        """Encode what the tokenizer returned. `phrase_ends` replaces the policy's cuts."""
        batch = self.pack(input_ids, attention_mask, tag_ids, eojeol_ends, char_ids, morphology)
        tokens = self.embed(batch)
        ends = self.cut(tokens, phrase_ends).ends
        with self._recording_attention(output_attentions) as attended:
            phrases = self.hierarchy(tokens.embeddings, ends, batch.layout)
        output = HSKModelOutput(
            last_hidden_state=phrases.texts.pad(phrases.states),
            pooler_output=phrases.texts.sum(phrases.shares),
            phrase_ends=batch.layout.unpack(ends[0].long()),
            hidden_states=self._hidden_states(output_hidden_states, tokens, phrases),
            attentions=self._attentions(attended, batch.layout, phrases),
        )
        return self._returned(output, return_dict)

    def get_input_embeddings(self) -> nn.Embedding:
        return self.embeddings.pieces

    def set_input_embeddings(self, value: nn.Module) -> None:
        self.embeddings.pieces = value


class HSKForSequenceClassification(Classifier, HSKPreTrainedModel):
    """Single-label, multi-label or regression, as the config's `problem_type` says."""

    config: HSKConfig
    encoder_type = HSKModel
    _untrained_head: Tensor | None = None  # The classifier's weights, as a base gave them.

    def __init__(self, config: HSKConfig) -> None:
        super().__init__(config, config=config)
        self.post_init()

    @torch.compiler.disable
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        tag_ids: Tensor | None = None,
        eojeol_ends: Tensor | None = None,
        char_ids: Tensor | None = None,
        morphology: Tensor | None = None,
        labels: Tensor | None = None,
        phrase_ends: Tensor | None = None,
        frozen_states: Tensor | None = None,
        output_importance: bool = True,
        output_evidence: bool = False,
        evidence_share: float | None = None,
        output_details: bool = False,
        output_state: bool = False,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        return_dict: bool | None = None,
        inputs_embeds: None = None,
    ) -> HSKClassifierOutput | tuple:
        """Classify what the tokenizer returned.

        Args:
            phrase_ends: [texts, length]. Cuts to use in place of the policy's.
            frozen_states: [eojeols, size], without padding. The output of the frozen layers, and
                then the prior's, if they were computed beforehand.
            evidence_share: The most of a text's eojeols that `evidence` keeps.
            inputs_embeds: Must be None, which is what PEFT passes.
        """
        if inputs_embeds is not None:
            raise InputError("HS-K reads letters as well as tokens, so it takes no inputs_embeds")
        if self.training and torch.is_grad_enabled():
            self._untrained_head = None
            if self._is_fitted:
                self.reset_head()  # It belongs to the old network, and perhaps to another task.
        features = tag_ids, eojeol_ends, char_ids, morphology, frozen_states
        tokens = self.hsk.embed(self.hsk.pack(input_ids, attention_mask, *features))
        with self._recording_attention(output_attentions) as attended:
            state = self.score(tokens, self.hsk.cut(tokens, phrase_ends))
        if self.training and (policy_logits := state.cuts.policy_logits) is not None:
            # A label's loss does not reach the policy, but DDP waits for every weight's gradient.
            state = state._replace(logits=state.logits + 0 * policy_logits.mean())
        output = HSKClassifierOutput(
            loss=None if labels is None else self._loss(state, labels),
            **self.outputs(
                state, output_importance, output_evidence, evidence_share, output_details
            ),
            hidden_states=self._hidden_states(output_hidden_states, tokens, state.phrases),
            attentions=self._attentions(attended, tokens.layout, state.phrases),
            state=state if output_state else None,
        )
        return self._returned(output, return_dict)

    def __setattr__(self, name: str, value: Any) -> None:
        # PEFT wraps the classifier both to train an adapter and to load one. The fitted heads are
        # no part of the adapter, so they must be gone each time.
        if name == "classifier" and not isinstance(value, nn.Linear):
            self.reset_head()
        super().__setattr__(name, value)

    @property
    def is_untrained(self) -> bool:
        """Whether it was loaded from a base, and has learned nothing since."""
        start = self._untrained_head
        return start is not None and start.equal(self.classifier.weight.to(start))

    @property
    def _is_fitted(self) -> bool:
        config = self.config
        return bool(config.lexicon_size or config.probe_size or config.novelty_size)

    def _loss(self, state: ClassifierState, labels: Tensor) -> Tensor:
        targets, known = self.task.targets(labels, state.logits.shape[1], self.config.value_offset)
        return -self.task.log_likelihood(state.logits, targets, None)[known].mean()

    def finish_loading(self, files: SavedFiles, missing: set[str]) -> None:
        if self.config.checksum_count:
            self.training_checksums = files.weights()["training_checksums"].to(self.device).clone()
        saved = ModelConfig.from_stored(files.config) if self._is_fitted else self.config
        if (len(saved.labels), saved.task_type) != (self.config.num_labels, self.config.task_type):
            self.reset_head()
        is_base = self.config.starts_from_base
        super().finish_loading(files, missing)
        self._untrained_head = self.classifier.weight.detach().clone() if is_base else None
