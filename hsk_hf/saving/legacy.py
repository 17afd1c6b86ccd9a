"""What only the files of earlier releases need. It is frozen, and only `saving` imports it.

Their settings and tensors are migrated to today's names as they load. Where a model's answers
depend on code that has since changed, its migrated settings name the old code, which is kept here.
"""

import functools
import itertools
import json
import re
from pathlib import Path

import regex
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from hsk_hf.config import FORMAT_VERSION, JsonObject, ModelConfig, TokenizerConfig
from hsk_hf.model.base import Base
from hsk_hf.model.heads import Lexicon
from hsk_hf.model.ngrams import LetterTable, Lookups, View, soft_normalize
from hsk_hf.model.packing import Groups, Letters, sum_bags
from hsk_hf.model.parser import DROPOUT, PARSERS, UD, UPOS, Parser, States
from hsk_hf.model.priors import PRIORS, PhrasePrior, rules_state
from hsk_hf.model.recurrence import BiLSTM
from hsk_hf.saving.digests import RETIRED_SETTINGS
from hsk_hf.text.hanja import initial_sound
from hsk_hf.text.morphology import HASHES
from hsk_hf.text.sentences import SPLITTERS, quoted_gaps
from hsk_hf.text.words import SPELLINGS, Spelling

# For each format, the values that its files imply for the settings that they may lack.
_TOKENIZER_SETTINGS: dict[int, JsonObject] = {
    1: {"marks_sentences": False},
    2: {"spelling": "syllables", "splitter": "stops", "marks_bonds": False},
    3: {"reads_markup": False, "reads_hanja": False, "reads_notes": False},
}
_MODEL_SETTINGS: dict[int, JsonObject] = {1: {"sentence_cuts": False}}
RENAMED_TENSORS = {"learned": "training_checksums"}
DROPPED_TENSORS = "keeper."  # A policy for evidence, which now follows from the heads alone.
DROPPED_NGRAMS = Path(__file__).with_name("legacy-dropped-ngrams.safetensors")


def migrate_tokenizer(stored: JsonObject) -> JsonObject:
    """Return the content of a tokenizer_config.json in today's format."""
    return _implied(_TOKENIZER_SETTINGS, stored) | stored | {"format_version": FORMAT_VERSION}


def migrate_model(stored: JsonObject) -> JsonObject:
    """Return the content of a classifier's, a parser's or a base's config.json likewise."""
    version = stored.get("format_version", FORMAT_VERSION)
    if version == FORMAT_VERSION:
        return stored
    renamed = {RETIRED_SETTINGS.get(name, name): value for name, value in stored.items()}
    migrated = _implied(_MODEL_SETTINGS, stored) | {name: x for name, x in renamed.items() if name}
    if stored.get("syllable_buckets") == 0:  # Only that preset had none.
        migrated["preset"] = "paper"
    key = "shape" if stored.get("model_type") == "hsk-parser" else "parser_shape"
    if shape := stored.get(key):
        # A parser of format 2 stayed one when a later release adapted it.
        oldest = {} if shape.get("reads") == "letters" else {"format_version": 2}
        kind = {"reads": "morphemes", "analyzes": True} if oldest else {}
        migrated[key] = _implied(_TOKENIZER_SETTINGS, stored | oldest) | kind | shape
    return migrated | {"format_version": FORMAT_VERSION}


def _implied(settings: dict[int, JsonObject], stored: JsonObject) -> JsonObject:
    version = stored.get("format_version", FORMAT_VERSION)
    formats = (values for last, values in settings.items() if version <= last)
    return {name: value for values in formats for name, value in values.items()}


def pretraining_of(run: JsonObject, base: Base) -> tuple[Base, TokenizerConfig]:
    """Return the package's base and the tokenizer as an unfinished pretraining run knew them.

    Its checkpoint has a row for each n-gram of the two, but does not say which.
    """
    version = int(run.get("format", 2))
    stored = {"format_version": version} | {x: run[x] for x in ("spelling",) if x in run}
    tokenizer = TokenizerConfig.from_stored(migrate_tokenizer(stored))
    if version > 2:
        return base, tokenizer
    # The rarest n-grams have since left the package. They come back empty.
    views = {name: base.shape["views"][name] for name in base.topic_views}
    keys = torch.cat([base.table.keys, load_file(DROPPED_NGRAMS)["keys"]])
    shape = {name: base.shape[name] for name in ("width", "layers")}
    old, order = Base(shape | {"rows": len(keys), "views": views}), keys.argsort()
    old.context, old.table.keys = base.context, keys[order]
    for name, values in old.table.views.state_dict().items():
        values[: len(base.table.keys)] = base.table.views.state_dict()[name]
        values.copy_(values[order])
    return old, tokenizer


# These layers start at zero, and a short run may leave them so.
_START_AT_ZERO = ("score", "correct")


def damaged_layer(model: nn.Module) -> str | None:
    """Name a layer with values that training cannot give, as the zeros of a broken copy are."""
    layers = model.named_modules()
    return next((name for name, layer in layers if not _is_sound(name, layer)), None)


def _is_sound(name: str, layer: nn.Module) -> bool:
    if isinstance(layer, Lexicon | LetterTable) and not (layer.keys.diff() > 0).all():
        return False
    if isinstance(layer, Lexicon):
        return bool((layer.salience > 0).all())
    if isinstance(layer, View):
        return not ((layer.steps > 0) & ~layer.codes.any(1).bool()).any()
    is_dense = isinstance(layer, nn.Linear | nn.LayerNorm | nn.LSTM)
    is_table = isinstance(layer, nn.Embedding) and name.endswith(("syllables", "parser.features"))
    if not (is_dense or is_table) or name.endswith(_START_AT_ZERO):
        return True
    weights = (x for own, x in layer.named_parameters() if own.startswith("weight"))
    return all(x.any(-1).all() for x in weights)


FEATURE_DROPOUT, SOURCE_DROPOUT = 0.2, 0.15


TREES = "trees"  # A third source of phrases.


class _UnknownPartOfSpeech(nn.Module):
    """Gives every word X, for which its morphemes' part of speech is taken."""

    def forward(self, states: Tensor) -> Tensor:
        return states.new_tensor([name == "X" for name in UPOS]).expand(len(states), -1)


class MorphemeParser(Parser):
    """The parser of format 2, which reads Kkma's morphemes beside the characters."""

    enforces_ud = False

    def __init__(self, shape: JsonObject) -> None:
        super().__init__(shape)
        self.types_phrases = shape["phrases"] != TREES

    def phrase_source(self, scheme: str | None) -> str:
        if self.shape["phrases"] == TREES:
            return scheme or self.shape.get("scheme", UD)
        return super().phrase_source(scheme)

    def add_layers(self) -> None:
        shape = self.shape
        size, width = shape["feature_size"], shape["width"]
        self.encoder, self.upos = None, _UnknownPartOfSpeech()
        self.table = LetterTable(shape["rows"], {"words": shape["view_size"]})
        self.features = nn.Embedding(shape["buckets"], size)
        inputs = [2 * size + shape["view_size"], *[2 * width] * (shape["layers"] - 1)]
        self.layers = nn.ModuleList(BiLSTM(count, width) for count in inputs)

    def sources(self, letters: Letters, morphology: Tensor) -> list[Tensor]:
        """Each eojeol's vector by its morphemes, by its letters, and from the table."""
        hashes, runs = morphology[:, HASHES], Lookups.of(letters)
        weight, buckets = self.features.weight, self.features.num_embeddings
        owners = torch.arange(runs.words, device=hashes.device)[:, None].expand_as(hashes)
        return [
            self._sum(hashes.flatten().long() % buckets, owners.flatten(), runs.words),
            self._sum(runs.keys % buckets, runs.eojeols, runs.words),
            soft_normalize(self.table(runs)[0]).to(weight.dtype),
        ]

    def forward(
        self, letters: Letters, morphology: Tensor, sentences: Groups, encoded: Tensor | None = None
    ) -> States:
        sources = self.sources(letters, morphology)
        states = torch.cat([self._drop(one, one[:, :1], SOURCE_DROPOUT) for one in sources], -1)
        for depth, layer in enumerate(self.layers):
            change = layer(
                functional.dropout(states, DROPOUT * (depth > 0), self.training), sentences
            )
            states = states + change if depth else change
        states = functional.dropout(states, DROPOUT, self.training)
        every = torch.ones_like(sentences.ends)
        return States(states, sentences, can_head=every, bound=~every)

    def _sum(self, rows: Tensor, eojeols: Tensor, count: int) -> Tensor:
        ones = self.features.weight.new_ones(rows.shape[0])
        kept = self._drop(ones, ones, FEATURE_DROPOUT)
        return sum_bags(self.features.weight, rows, eojeols, count, kept)

    def _drop(self, values: Tensor, like: Tensor, share: float) -> Tensor:
        return (
            values * functional.dropout(torch.ones_like(like), share) if self.training else values
        )


# The spelling rule "syllables", which also rewrites some Southern words, such as 리사이틀.
# Southern words, even loanwords, hardly ever begin with these syllables.
_ALWAYS = "녀념녕뇨략량력련렬렴렵령례룡륙륜률륭"
# These also begin loanwords and names, such as 로봇 and 리그, so the second syllable decides.
_BEFORE = {
    "라": "렬침",
    "락": "관후하원선",
    "란": "동폭민입",
    "람": "용발",
    "랍": "치",
    "랑": "비독만",
    "래": "일년달주왕",
    "랭": "전동각정담장방혹",
    "려": "행객권관단론",
    "로": "동력인선출골후임예령화년",
    "록": "색음화",
    "론": "의쟁문리평난란거설박",
    "롱": "담구락",
    "뢰": "물",
    "료": "리금구양소",
    "루": "출설적계락명",
    "류": "행통출혈학입형사지동역실의",
    "리": "용해유익론상념행윤혼탈득자성륙발력치사",
    "린": "근접",
    "림": "시업명무산",
    "립": "장법증체각국후",
    "닉": "명",
    "년": "령말초례금",
}
_NORTHERN = regex.compile(
    "(?<![가-힣0-9])(?:"
    + "|".join([f"[{_ALWAYS}](?=[가-힣])", *(f"{k}(?=[{v}])" for k, v in _BEFORE.items())])
    + ")"
)


def southern(word: str) -> str:
    """Apply the South's initial-sound rule. The word keeps its length, and so its offsets."""
    return _NORTHERN.sub(_soften, word)


def _soften(match: "regex.Match[str]") -> str:
    return initial_sound(match.group())


# The splitter "stops", which knows no footnotes and few of the endings of speech.
WEIGHTS = Path(__file__).with_name("legacy-sentence-ends.json")
# The log-odds from which a gap without a stop ends a sentence. A writer who ends the line with a
# stop would mostly have put one here too.
UNSTOPPED, AMONG_STOPS = 1.4, 6.0
AFTER_ELLIPSIS = -2.0

_CLOSING = r"""["'”’」』)\]》〉]*"""
_EMOTION = r"[ㄱ-ㅣ~^;♡♥★☆\p{Extended_Pictographic}\ufe0f]*"
_EMOTIVE = regex.compile(_EMOTION)
_STOP = regex.compile(rf"(?:[?!。]\.*|(?<![.…])\.){_CLOSING}{_EMOTION}$")
_ELLIPSIS = regex.compile(rf"(?:\.\.|…\.?){_CLOSING}{_EMOTION}$")
# An initial, an abbreviation, a number in a list or a date, or a letter that heads an item.
_SHORTENED = regex.compile(
    r"(?:^|[^\p{L}\d])(?:(?:[A-Za-z]\.)+|(?:Mrs?|Ms|Dr|St|No|Jr|vs|Inc|Co|Ltd|Prof|Vol|pp)\.)$"
    r"|^[(\[]?(?:\d{1,4}\.)+$|^[가나다라마바]\.$"
)
_QUOTATIVE = regex.compile(r"(?:이?라(?:고|며|는|면서)|하(?:고|며|는|면서)|고|며|면서)[도는,]?")
_ONLY_MARKS = regex.compile(rf"[.…,?!”’」』)\]{_EMOTION[1:-2]}]+")
_STEM = regex.compile(rf"(.*[가-힣])(?:[.…]*{_EMOTION})")
_PAIRS = {"“": "”", "‘": "’", "「": "」", "『": "』", "(": ")", '"': '"', "'": "'"}
_QUOTE_MARK = re.compile("[" + "".join({*_PAIRS, *_PAIRS.values()}) + "]")


def _gap_features(before: str, word: str, after: str) -> list[str]:
    """What tells whether a sentence ends with `word`, which is given without any marks."""
    return [
        *(f"{size} {f' {word}'[-size:]}" for size in range(1, min(len(word) + 1, 5) + 1)),
        *(f"+{size} {f'{after} '[:size]}" for size in range(1, min(len(after) + 1, 3) + 1)),
        f"< {before[-1:]} {word[-2:]}",
        f"> {word[-1]} {after[:2]}",
    ]


@functools.cache
def _weights() -> dict[str, float]:
    return json.loads(WEIGHTS.read_bytes())


def line_ends(words: list[str]) -> list[bool]:
    threshold = AMONG_STOPS if _STOP.search(words[-1]) else UNSTOPPED
    quoted, ends = quoted_gaps(words, _QUOTE_MARK, _PAIRS), []
    pending = False  # Marks that stand apart, as in "좋다 ㅋㅋ", belong to the sentence before.
    for at, (word, after) in enumerate(itertools.pairwise(words)):
        if not (pending and _ONLY_MARKS.fullmatch(word)):
            pending = _closes(words[at - 1] if at else "", word, after, threshold)
        goes_on = at in quoted or _ONLY_MARKS.fullmatch(after) if pending else True
        ends.append(not goes_on)
    return [*ends, True]


def _closes(before: str, word: str, after: str, threshold: float) -> bool:
    if not word[-1].isalpha() or "ㄱ" <= word[-1] <= "ㅣ":
        if _QUOTATIVE.fullmatch(after):
            return False
        if _ELLIPSIS.search(word):
            threshold = AFTER_ELLIPSIS
        elif _STOP.search(word):
            return not _SHORTENED.search(word) or (len(word) == 2 and "가" <= before[-1:] <= "힣")
        else:
            threshold = min(threshold, UNSTOPPED)
        if (stem := _STEM.fullmatch(word)) is None:
            return False
        word = stem[1]
    if word.endswith("니다") and not word.endswith("아니다"):  # The formal ending is always final.
        return not _QUOTATIVE.fullmatch(after)
    weights = _weights()
    if f"1 {word[-1]}" not in weights:
        return False
    if _EMOTIVE.fullmatch(after):  # "좋아요 ㅋㅋ" ends as readily as "좋아요..." does.
        threshold = AFTER_ELLIPSIS
    features = _gap_features(before, word, after)
    return weights[""] + sum(weights.get(feature, 0) for feature in features) > threshold


def custom_prior(config: ModelConfig) -> PhrasePrior:
    """The rules with a correction that was fitted on a user's sentences."""
    return PhrasePrior(rules_state, corrected=True)


PARSERS["morphemes"] = MorphemeParser
PRIORS["custom"] = custom_prior
SPELLINGS["syllables"] = Spelling(southern, cuts_at_stops=False)
SPLITTERS["stops"] = line_ends
