"""`hsk parse`, `hsk search` and `hsk structures`: parse a corpus, and query it."""

import itertools
import logging
import tempfile
from argparse import Namespace
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from hsk_hf.apps.corpus.pages import write_concordance
from hsk_hf.apps.corpus.query import Query
from hsk_hf.apps.corpus.search import ORDERS, Hit, Search, in_order, record_of, write_lines
from hsk_hf.apps.corpus.structures import Structures, listings
from hsk_hf.cli import flags, summaries
from hsk_hf.cli.flags import Command
from hsk_hf.cli.output import FOR_PARSES, choose_format, output_stream
from hsk_hf.errors import InputError
from hsk_hf.io.dictionary import read_dictionary
from hsk_hf.io.files import user_path
from hsk_hf.io.headings import find_heading
from hsk_hf.io.parses import ParsedRow, parsed_rows
from hsk_hf.io.writers.annotations import brat_configuration, brat_text
from hsk_hf.io.writers.tables import SHEETS, to_json, write_records, xlsx_records
from hsk_hf.options import Conditions
from hsk_hf.text.analyzers import ANALYZERS
from hsk_hf.text.display import progress
from hsk_hf.text.document import Document

logger = logging.getLogger(__name__)

PHRASES_ALONE = ("text", "brat", "label-studio")  # These formats show no morphemes.
SEARCH_FORMATS = ("text", "jsonl", *SHEETS, "html")
STRUCTURE_FORMATS = ("text", "json", *SHEETS, "html")
PARSE_OPTIONS = ("scheme", "presegmented", "analyzer", "dictionary")


def add_morphemes(parser: Command, excludes: Conditions = ()) -> None:
    help = "what finds the morphemes (default: kiwi)"
    parser.add("--analyzer", help, choices=ANALYZERS, excludes=excludes)
    help = "names and terms for Kiwi, one on each line, and after a tab its tag (default: NNP)"
    parser.add("--dictionary FILE", help, excludes=excludes)


def add_corpus(parser: Command, scheme: str) -> None:
    """Add the flags for a corpus: texts, which are then parsed, or a saved parse."""
    flags.add_input(parser, what="CoNLL-U or JSONL from hsk parse, a text per line")
    parser.add("--parser MODEL", "for texts (default: the package's)")
    parser.add("--scheme", f"for texts (default: {scheme})", choices=("ud", "sejong"))
    parser.add("--presegmented", "each text is one sentence")
    add_morphemes(parser)


def corpus_rows(arguments: Namespace, scheme: str | None) -> tuple[list[str], Iterator[ParsedRow]]:
    def parsed(documents: Iterable[Document]) -> Iterable[Document]:
        from hsk_hf.inference import parse

        options = {option: getattr(arguments, option) for option in PARSE_OPTIONS}
        options["scheme"] = arguments.scheme or scheme
        return parse(flags.load_parser(arguments.parser), documents, **options)

    given = [f"--{option}" for option in ("parser", *PARSE_OPTIONS) if getattr(arguments, option)]
    return parsed_rows(flags.input_documents(arguments, with_trees=True), parsed, given)


def add_parse(parser: Command) -> None:
    flags.add_input(parser, with_texts=True)
    flags.add_output(parser, FOR_PARSES)
    flags.add_model(parser, "the package's parser")
    parser.add("--scheme", "default: ud, or the model's", choices=("ud", "sejong"))
    parser.add("--presegmented", "each text is one sentence")
    without_morphemes = f"--format {'|'.join(PHRASES_ALONE)}"
    add_morphemes(parser, excludes=("--no-morphemes", without_morphemes))
    parser.add("--no-morphemes", "leave out the morphemes, which saves much of the time")
    help = "list the sentences one by one, those most in need of correction first"
    parser.add("--least-confident", help)


def run_parse(arguments: Namespace) -> None:
    """Find sentences, phrases and dependency trees."""
    name = arguments.format
    if arguments.no_morphemes and name == "conllu":
        raise InputError("CoNLL-U takes its lemmas and tags from the morphemes")
    morphemes = not arguments.no_morphemes and name not in PHRASES_ALONE
    if arguments.dictionary:
        read_dictionary(arguments.dictionary)  # Its faults are named before the parser loads.
    documents = flags.input_documents(arguments)
    with output_stream(arguments.output) as stream:
        parser = flags.load_parser(arguments.model)
        from hsk_hf.inference import parse
        from hsk_hf.parsing.structure import least_confident_first

        options = {option: getattr(arguments, option) for option in PARSE_OPTIONS}
        parsed: Iterable[Document] = parse(parser, documents, morphemes=morphemes, **options)
        parsed = progress("Parsing", parsed, disable=stream.isatty() or None)
        if arguments.least_confident:
            parsed = least_confident_first(parsed)
        if name == "brat" and user_path(arguments.output or "").suffix == ".ann":
            relations = itertools.chain(*parser.shape["relations"].values())
            _write_beside_brat(user_path(arguments.output), parsed := list(parsed), relations)
        FOR_PARSES[name](parsed, stream)


def _write_beside_brat(output: Path, documents: list[Document], relations: Iterable[str]) -> None:
    """Write the texts and the configuration that brat needs, but replace no file."""
    texts, settings = output.with_suffix(".txt"), output.with_name("annotation.conf")
    contents = {texts: brat_text(documents), settings: brat_configuration(documents, relations)}
    for path, content in contents.items():
        if not path.exists():
            with output_stream(str(path)) as stream:
                stream.write(content)
        elif path.read_bytes().rstrip(b"\n") != content.encode().rstrip(b"\n"):
            if path == texts:
                message = f"brat needs the texts in {path}, which holds others"
                raise InputError(f"{message}; name another --output")
            logger.warning("%s stays as it is; brat shows the types that it lacks as errors", path)


def add_search(parser: Command) -> None:
    parser.add(
        "query", """a bracket for each eojeol, as in '[relation="obj" & head_lemma="받다"]'"""
    )
    add_corpus(parser, "ud, or that of the query's relations")
    help = "count by a column, a field such as lemma or a.lemma, or match; it can be repeated"
    needs = ("--counts", "--format text|xlsx|html")  # The other formats hold one table.
    parser.add("--by COLUMN...", help, needs=needs)
    parser.add("--counts", "write the counts of --by, and not the matches", needs="--by")
    help = "write the matches' collocates by relation and logDice, and not the matches"
    parser.add("--sketch", help, excludes=("--by",))
    help = "sort the matches by a context, by their words, or with the least confident heads first"
    parser.add("--sort", help, choices=ORDERS, excludes=("--counts", "--sketch"))
    flags.add_output(parser, SEARCH_FORMATS)


def run_search(arguments: Namespace) -> None:
    """Find words, lemmas, tags, relations and structures in a corpus, and count them."""
    query, is_page = Query(arguments.query), arguments.format == "html"
    columns, rows = corpus_rows(arguments, query.scheme)
    search = Search(query, arguments.input, columns, arguments.by, arguments.sketch or is_page)
    with output_stream(arguments.output) as stream:
        hits: Iterable[Hit] = search.hits(rows)
        if arguments.counts or (arguments.sketch and not is_page):
            hits = deque(hits, 0)
        elif arguments.sort:
            ordered = in_order(hits := list(hits), arguments.sort)
            hits = hits if is_page else ordered  # A page keeps the file's order too.
        if is_page:
            about = {
                "query": query.text,
                "source": _source_name(arguments),
                "order": arguments.sort,
            }
            write_concordance(search, hits, about | {"sketchFirst": arguments.sketch}, stream)
        else:
            _write_matches(search, hits, arguments, stream)
    logger.info("%(matches)d matches in %(sentences)d sentences of %(words)d words", search.totals)


def _write_matches(
    search: Search, hits: Iterable[Hit], arguments: Namespace, stream: TextIO
) -> None:
    """Write the matches, and then their counts if the format has room, or else a table alone."""
    if arguments.format == "text":
        write_lines(hits, stream)
        if arguments.sketch:
            print(summaries.sketch(search.sketch()), file=stream)
        elif counts := summaries.counts(search.counts()):
            print("\n" * (not arguments.counts) + counts, file=stream)
    elif arguments.sketch or arguments.counts:
        write_records(
            arguments.format, search.sketch() if arguments.sketch else search.counts(), stream
        )
    elif arguments.format == "xlsx":
        xlsx_records(map(record_of, hits), stream, counts=search.counts())
    else:
        write_records(arguments.format, map(record_of, hits), stream)


def _source_name(arguments: Namespace) -> str:
    """Return the input's name without its folders, since a page may be sent on."""
    return user_path(arguments.input).name or arguments.input


def add_structures(parser: Command) -> None:
    add_corpus(parser, "sejong")
    help = "also list those typical of each group in this column; it can be repeated"
    parser.add("--by COLUMN...", help)
    parser.add("--model MODEL", "also list those that weigh most in this classifier's decisions")
    parser.add("--top N", "how many of each kind (default: 10 in the terminal, else 100)", type=int)
    parser.add("--json", "write JSON")
    parser.add("--output FILE", ".html, .json, .csv, .tsv or .xlsx, or else text")


def run_structures(arguments: Namespace) -> None:
    """List a corpus's recurring structures, and those that decide a model's labels."""
    name = choose_format("json" if arguments.json else None, arguments.output, STRUCTURE_FORMATS)
    top = arguments.top or (10 if name == "text" else 100)
    columns, rows = corpus_rows(arguments, "sejong")
    by = [find_heading(arguments.input, columns, column, "--by") for column in arguments.by]
    answers: Iterable[Document | None] = itertools.repeat(None)
    with output_stream(arguments.output) as stream, tempfile.TemporaryFile() as spool:
        structures = Structures(by, spool if name == "html" else None)
        if arguments.model:
            classifier, (rows, again) = flags.load_classifier(arguments.model), itertools.tee(rows)
            from hsk_hf.inference import classify

            answers = classify(*classifier, (row.text for row in again))
        for row, answer in zip(progress("Counting", rows), answers, strict=False):
            structures.add(row, answer)
        summary = structures.summary(top)
        if not summary["structures"]:
            message = f"no structure recurs in {summary['sentences']} sentences"
            raise InputError(f"{message}; they are too few, or the parse has no morphemes")
        if name == "html":
            structures.write_page(summary, {"source": _source_name(arguments), "top": top}, stream)
        elif name in SHEETS:
            write_records(name, _records(summary), stream)
        else:
            print((to_json if name == "json" else summaries.structures)(summary), file=stream)


def _records(summary: dict[str, Any]) -> Iterable[dict[str, Any]]:
    for _, entries, group, label in listings(summary):
        title = ": ".join(group) if group else "all" if label is None else f"decides {label}"
        for entry in entries:
            known = {name: entry.get(name) for name in ("kind", "pattern", "count", "z", "weight")}
            later = {"in_label": entry.get("in_label"), "query": entry["query"]}
            yield {"list": title} | known | {"examples": " | ".join(entry["examples"])} | later
