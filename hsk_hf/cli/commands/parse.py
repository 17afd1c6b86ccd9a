"""Find sentences, phrases and dependency trees."""

import itertools
import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path

from hsk_hf.cli import flags
from hsk_hf.cli.output import output_stream
from hsk_hf.errors import InputError
from hsk_hf.io.dictionary import read_dictionary
from hsk_hf.io.files import user_path
from hsk_hf.io.writers.annotations import brat_configuration, brat_text
from hsk_hf.io.writers.formats import FOR_PARSES, choose_format
from hsk_hf.text.display import progress
from hsk_hf.text.document import Document

logger = logging.getLogger(__name__)

PHRASES_ALONE = ("text", "brat", "label-studio")  # These formats show no morphemes.


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_input(parser, with_texts=True)
    flags.add_output(parser, FOR_PARSES)
    flags.add_model(parser, "the package's parser")
    parser.add_argument("--scheme", choices=("ud", "sejong"), help="default: ud, or the model's")
    parser.add_argument("--presegmented", action="store_true", help="each text is one sentence")
    flags.add_morphemes(parser)
    help = "leave out the morphemes, which saves much of the time"
    parser.add_argument("--no-morphemes", action="store_true", help=help)
    help = "list the sentences one by one, those most in need of correction first"
    parser.add_argument("--least-confident", action="store_true", help=help)


def run(arguments: Namespace) -> None:
    name = choose_format(arguments.format, arguments.output, FOR_PARSES)
    if arguments.no_morphemes and name == "conllu":
        raise InputError("CoNLL-U takes its lemmas and tags from the morphemes")
    morphemes = not arguments.no_morphemes and name not in PHRASES_ALONE
    if arguments.dictionary:
        read_dictionary(arguments.dictionary)  # Its faults are named at once, and in every format.
    documents = flags.input_documents(arguments)
    with output_stream(arguments.output) as stream:
        parser = flags.load_parser(arguments.model)
        from hsk_hf.inference import parse
        from hsk_hf.parsing.structure import least_confident_first

        parsed = parse(
            parser,
            documents,
            arguments.scheme,
            arguments.presegmented,
            morphemes=morphemes,
            analyzer=arguments.analyzer,
            dictionary=arguments.dictionary,
        )
        found: Iterable[Document] = progress("Parsing", parsed, disable=stream.isatty() or None)
        if arguments.least_confident:
            found = least_confident_first(found)
        if name == "brat" and user_path(arguments.output or "").suffix == ".ann":
            _write_text_for_brat(found := list(found), user_path(arguments.output))
            relations = itertools.chain(*parser.shape["relations"].values())
            used = (x.relation for one in found for own in one.sentences or () for x in own.words)
            _configure_brat(brat_configuration([*relations, *used]), user_path(arguments.output))
        FOR_PARSES[name](found, stream)


def _write_text_for_brat(documents: list[Document], annotations: Path) -> None:
    path, text = annotations.with_suffix(".txt"), brat_text(documents)
    if not path.exists():
        with output_stream(str(path)) as stream:
            stream.write(text)
    elif path.read_bytes().rstrip(b"\n") != text.encode().rstrip(b"\n"):
        raise InputError(
            f"brat needs the texts in {path}, which holds others; name another --output"
        )


def _configure_brat(configuration: str, annotations: Path) -> None:
    path = annotations.with_name("annotation.conf")
    if not path.exists():
        with output_stream(str(path)) as stream:
            stream.write(configuration)
    elif path.read_bytes() != configuration.encode():
        logger.warning("%s stays as it is; brat shows the types that it lacks as errors", path)
