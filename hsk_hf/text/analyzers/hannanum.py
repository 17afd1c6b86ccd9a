"""Hannanum, from KoNLPy, with the full KAIST tag set."""

from importlib.metadata import version
from pathlib import Path

from hsk_hf.text.analyzers.jvm import JavaAnalyzer, konlpy_folder


def fingerprint() -> str:
    return f"hannanum {version('konlpy')}"


def jars() -> list[Path]:
    return [konlpy_folder() / "jhannanum-0.8.4.jar"]


tag = JavaAnalyzer("hsk.HannanumWorker", jars).records
