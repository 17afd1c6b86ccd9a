"""What the routes take and give, for validation and for the OpenAPI description."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from hsk_hf.text.words import MAX_TEXT_LENGTH

MAX_TEXTS = 1000

Text = Annotated[str, Field(max_length=MAX_TEXT_LENGTH)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Texts(BaseModel):
    """Other keys, such as the inference API's `options`, are ignored."""

    inputs: Text | Annotated[list[Text], Field(max_length=MAX_TEXTS)]

    @property
    def texts(self) -> list[str]:
        return [self.inputs] if isinstance(self.inputs, str) else self.inputs


class LabelParameters(_Strict):
    top_k: Annotated[int, Field(ge=1)] | None = None


class PhraseParameters(_Strict):
    evidence_share: Annotated[float, Field(gt=0, le=1)] | None = None


class ParseParameters(_Strict):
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


class Failure(BaseModel):
    error: str
