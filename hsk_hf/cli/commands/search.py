"""Find words, lemmas, tags and relations in a corpus, and count them."""

import collections
import logging
from argparse import ArgumentParser, Namespace

from hsk_hf.apps.corpus.concordance import FOR_MATCHES
from hsk_hf.apps.corpus.query import Query
from hsk_hf.apps.corpus.search import Search
from hsk_hf.cli import flags, summaries
from hsk_hf.cli.output import output_stream
from hsk_hf.errors import InputError
from hsk_hf.io.writers.formats import choose_format

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    help = """a bracket for each eojeol, as in '[relation="obj" & head_lemma="받다"]'"""
    parser.add_argument("query", metavar="QUERY", help=help)
    flags.add_corpus(parser, "ud, or that of the query's relations")
    help = "count by this column, by a field such as lemma, or by match; it can be repeated"
    parser.add_argument("--by", metavar="COLUMN", action="append", default=[], help=help)
    help = "write the counts of --by, and not the matches"
    parser.add_argument("--counts", action="store_true", help=help)
    flags.add_output(parser, FOR_MATCHES)


def run(arguments: Namespace) -> None:
    name = choose_format(arguments.format, arguments.output, FOR_MATCHES)
    if arguments.counts and not arguments.by:
        raise InputError("--counts needs --by")
    query = Query(arguments.query)
    columns, rows = flags.corpus_rows(arguments, query.scheme)
    search = Search(query, arguments.input, columns, arguments.by)
    with output_stream(arguments.output) as stream:
        matches = search.matches(rows)
        if not arguments.counts:
            FOR_MATCHES[name](matches, search.counts, stream)
        else:
            collections.deque(matches, 0)
            if name != "text":
                is_page = name == "html"
                FOR_MATCHES[name](
                    *(([], search.counts) if is_page else (search.counts(), list)), stream
                )
        if name == "text" and (counts := search.counts()):
            print("\n" * (not arguments.counts) + summaries.counts(counts), file=stream)
    logger.info("%(matches)d matches in %(sentences)d sentences of %(words)d words", search.totals)
    if arguments.by and not arguments.counts and name in ("jsonl", "csv", "tsv"):
        logger.info("each line is a match; --counts writes the counts of --by")
