"""Whether an opinion is praise or a complaint, by the package's sentiment model."""

from hsk_hf.apps.report.opinions import DASH
from hsk_hf.inference import classify
from hsk_hf.saving.loading import load
from hsk_hf.saving.locations import SHIPPED_MODELS

MIN_SCORE = 0.8  # That model knows no neutral label.


def polarities(opinions: list[str]) -> list[int]:
    """For each, 1, -1, or 0 for neither."""
    if not opinions:
        return []
    texts = (opinion.replace(DASH, " ") for opinion in opinions)
    found = classify(*load(SHIPPED_MODELS["sentiment"]), texts, labels_only=True)
    chances = [one.scores["positive"] for one in found]
    return [(chance > MIN_SCORE) - (1 - chance > MIN_SCORE) for chance in chances]
