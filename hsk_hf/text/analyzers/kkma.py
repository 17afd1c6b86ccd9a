"""Kkma, the default analyser. Its worker patches it for speed and bounds its search."""

import hashlib
from pathlib import Path

from hsk_hf.errors import AnalyzerError
from hsk_hf.text.analyzers.jvm import JavaAnalyzer, konlpy_folder

JAR_SHA256 = "f628c5fa20086f95f8a70147c0cdb715688844db63aa4693aa87ff526e3776a6"


def fingerprint() -> str:
    return JAR_SHA256


def jars() -> list[Path]:
    jar = konlpy_folder() / "kkma-2.0.jar"
    if hashlib.sha256(jar.read_bytes()).hexdigest() != JAR_SHA256:
        raise AnalyzerError(f"{jar} is not the Kkma of konlpy 0.6.0; reinstall that version")
    return [jar]


_analyzer = JavaAnalyzer("org.snu.ids.ha.ma.KkmaWorker", jars)
start, tag = _analyzer.start, _analyzer.records
