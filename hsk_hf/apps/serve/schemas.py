"""What the routes take and give, for validation and for the OpenAPI description."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from hsk_hf.errors import InputError
from hsk_hf.text.document import Constituent, Span
from hsk_hf.text.words import MAX_TEXT_LENGTH, check_text

MAX_TEXTS = 1000

Text = Annotated[str, Field(max_length=MAX_TEXT_LENGTH)]


def _whole(number: object) -> object:
    """Return 2 for 2.0, which JSON Schema counts as an integer."""
    return int(number) if isinstance(number, float) and number.is_integer() else number


class Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class Texts(BaseModel):
    """Other keys, such as the inference API's `options`, are ignored."""

    inputs: Text | Annotated[list[Text], Field(max_length=MAX_TEXTS)]
    parameters: Parameters | None = None

    @model_validator(mode="before")
    @classmethod
    def _check_object(cls, body: object) -> object:
        if not isinstance(body, dict):
            raise InputError('the body must be a JSON object, such as {"inputs": "비가 온다"}')
        return body

    @field_validator("inputs", mode="wrap")
    @classmethod
    def _check_inputs(cls, inputs: object, _: object) -> str | list[str]:
        """Replace pydantic's check, which would only say that a list is not a string."""
        if not isinstance(inputs, list):
            return check_text(inputs, "inputs")
        if len(inputs) > MAX_TEXTS:
            raise InputError(f"inputs has {len(inputs):,} texts; the limit is {MAX_TEXTS:,}")
        return [check_text(text, f"inputs[{at}]") for at, text in enumerate(inputs)]


class LabelParameters(Parameters):
    top_k: Annotated[int, Field(ge=1), BeforeValidator(_whole)] | None = None
    function_to_apply: Literal["sigmoid", "softmax", "none"] | None = None


class PhraseParameters(Parameters):
    evidence_share: Annotated[float, Field(gt=0, le=1)] | None = None


class ParseParameters(Parameters):
    scheme: Literal["ud", "sejong"] | None = None
    presegmented: bool = False


class LabelRequest(Texts):
    parameters: LabelParameters | None = None


class PhraseRequest(Texts):
    parameters: PhraseParameters | None = None


class ParseRequest(Texts):
    parameters: ParseParameters | None = None


class LabelScore(BaseModel):
    label: str
    score: float


class Answer(BaseModel):
    """Only a multi-label model gives `labels`. A regression model gives `value` for `score`."""

    text: str
    label: str
    score: float | None = None
    labels: list[str] | None = None
    value: float | None = None
    phrases: list[Span]
    scores: dict[str, float]
    unsure: bool
    unsure_reason: Literal["empty", "script", "unfamiliar", "close", "no_opinion"] | None = None
    evidence: list[Span]


class Morpheme(BaseModel):
    """`tag` has Kkma's name, and `sejong` the standard one."""

    form: str
    tag: str
    sejong: str


class Word(BaseModel):
    """An eojeol. `head` counts the sentence's words from 1, and 0 is the root."""

    text: str
    start: int
    end: int
    head: int
    relation: str
    morphemes: list[Morpheme]
    upos: str
    southern: str | None = None
    confidence: float | None = None


class Sentence(BaseModel):
    start: int
    end: int
    words: list[Word]
    phrases: list[Span]
    constituents: list[Constituent]


class Parse(BaseModel):
    text: str
    sentences: list[Sentence]


class Health(BaseModel):
    status: Literal["ok", "hung"]
    waiting: int


class Failure(BaseModel):
    error: str
