"""Lets `trust_remote_code=True` find the classes of the installed hsk-hf package."""

from hsk_hf import HSKConfig, HSKForSequenceClassification, HSKModel, HSKTokenizer  # noqa: F401
