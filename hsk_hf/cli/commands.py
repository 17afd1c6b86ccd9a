"""One function per command. Each reads its input first, and only then pays for importing torch."""

import contextlib
import itertools
import json
import logging
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from hsk_hf.cli import summaries
from hsk_hf.cli.parser import chosen
from hsk_hf.data.corpus import EVALUATION_SPLITS, read_corpus, read_texts
from hsk_hf.data.options import ReadOptions
from hsk_hf.errors import InputError
from hsk_hf.options import TrainOptions
from hsk_hf.storage import SHIPPED_MODEL, recorded_analyzer
from hsk_hf.text.analyzers import kkma
from hsk_hf.text.words import check_text, check_texts

FORMAT_OF_SUFFIX = {".jsonl": "jsonl", ".csv": "csv", ".html": "html", ".conll": "conll"}


def train(arguments: Namespace) -> None:
    _quieten_transformers()
    from hsk_hf.training import recipe

    scores = recipe.train(arguments.data, arguments.out, **chosen(arguments, TrainOptions))
    with _output(None) as stream:
        if scores:
            print(f"Saved to {arguments.out}. On the validation rows:", file=stream)
            print(summaries.headline(scores), file=stream)


def predict(arguments: Namespace) -> None:
    if bool(arguments.texts) == (arguments.input is not None):
        raise InputError("give either texts or --input FILE (- is standard input)")
    rows: Iterator[tuple[str, dict[str, Any]]]
    if arguments.texts:
        rows = ((text, {}) for text in check_texts(arguments.texts))
    else:
        options = ReadOptions(**chosen(arguments, ReadOptions))
        rows = read_texts(arguments.input, options, EVALUATION_SPLITS)
        if arguments.output and Path(arguments.output).resolve() == Path(arguments.input).resolve():
            raise InputError("--output would overwrite --input")
    with _output(arguments.output) as stream:
        model, tokenizer = _load(arguments.model)
        from tqdm.auto import tqdm

        from hsk_hf import inference
        from hsk_hf.reports.exports import WRITERS

        for_model, for_cells = itertools.tee(rows)
        found = inference.predict(model, tokenizer, (text for text, _ in for_model))
        shown = tqdm(found, "Predicting", unit="text", delay=10, disable=stream.isatty())
        suffix = Path(arguments.output or "").suffix.lower()
        write = WRITERS[arguments.format or FORMAT_OF_SUFFIX.get(suffix, "text")]
        write(zip(shown, (cells for _, cells in for_cells), strict=True), stream)


def evaluate(arguments: Namespace) -> None:
    options = ReadOptions(**chosen(arguments, ReadOptions))
    corpus = read_corpus(arguments.data, options, EVALUATION_SPLITS)
    model, tokenizer = _load(arguments.model)
    from hsk_hf.evaluation import evaluate_labels

    _report(evaluate_labels(model, tokenizer, corpus), summaries.labels, arguments.json)


def evaluate_phrases(arguments: Namespace) -> None:
    from hsk_hf.data.phrase_files import read_phrases

    sentences = read_phrases(arguments.file, arguments.encoding)
    model, tokenizer = _load(arguments.model)
    from hsk_hf import evaluation

    scores = evaluation.evaluate_phrases(model, tokenizer, sentences)
    _report(scores, summaries.phrases, arguments.json)


def tokenize(arguments: Namespace) -> None:
    from hsk_hf.cli.comparison import compare

    with _output(None) as stream:
        print(compare(check_text(arguments.text), arguments.analyzer), file=stream)


def export(arguments: Namespace) -> None:
    _quieten_transformers()
    from hsk_hf.persistence.onnx import export_onnx

    logging.disable(logging.WARNING)  # The exporter's remarks on its own workings.
    try:
        export_onnx(arguments.model, arguments.out)
    finally:
        logging.disable(logging.NOTSET)


def _load(name: str | None) -> Any:
    if recorded_analyzer(name or SHIPPED_MODEL) in (None, "kkma"):
        kkma.start()  # It loads its dictionary on another core while torch is imported.
    import torch

    from hsk_hf.persistence.loading import load

    _quieten_transformers()
    model, tokenizer = load(name)
    return model.to("cuda" if torch.cuda.is_available() else "cpu"), tokenizer


def _quieten_transformers() -> None:
    """Its bars and loading reports would bury a one-line error."""
    from transformers.utils.logging import disable_progress_bar, set_verbosity_error

    set_verbosity_error()
    disable_progress_bar()


def _report(scores: dict[str, Any], summary: Any, as_json: bool) -> None:
    with _output(None) as stream:
        print(json.dumps(scores, ensure_ascii=False) if as_json else summary(scores), file=stream)


@contextlib.contextmanager
def _output(name: str | None) -> Iterator[TextIO]:
    """A UTF-8 stream. A file is replaced only once all of it is written."""
    settings: Any = {"encoding": "utf-8", "errors": "backslashreplace", "newline": ""}
    if name in (None, "-"):
        sys.stdout.reconfigure(**settings)  # type: ignore[union-attr]
        yield sys.stdout
        sys.stdout.flush()
        return
    path = Path(name)
    if not path.parent.is_dir() or path.is_dir():
        raise InputError(f"cannot write {name}: it is a folder, or its folder does not exist")
    is_device = path.exists() and not path.is_file()
    path = path if is_device else path.resolve()
    partial = path if is_device else path.with_name(f"{path.name}.partial")
    with partial.open("w", **settings) as stream:
        try:
            yield stream
        except BaseException:
            if not is_device and stream.tell() == 0:
                partial.unlink()
            raise
    if not is_device:
        partial.replace(path)
