"""Lets `trust_remote_code=True` find the classes of the installed hsk-hf package."""

try:
    from hsk_hf import HSKConfig, HSKForSequenceClassification, HSKModel, HSKTokenizer  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "hsk_hf":
        raise
    raise ImportError(
        "This model needs the package hsk-hf, which is installed from its source and not by its "
        "name: run `pip install .` in a clone of its repository."
    ) from None
