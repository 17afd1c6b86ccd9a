"""From raw texts to answers, in a stream. Every command and pipeline comes this way."""

from hsk_hf.inference.classifying import classify, predict
from hsk_hf.inference.parsing import parse

__all__ = ["classify", "parse", "predict"]
