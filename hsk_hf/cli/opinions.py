"""The command `opinions`, and the flags that it shares with `report`."""

import itertools
from argparse import Namespace
from typing import TYPE_CHECKING

from hsk_hf.cli import flags
from hsk_hf.cli.flags import Command
from hsk_hf.cli.output import WITHOUT_PHRASES, output_stream
from hsk_hf.text.display import progress

if TYPE_CHECKING:
    from hsk_hf.apps.opinions.finder import OpinionOptions


def add_opinions(parser: Command) -> None:
    flags.add_input(parser, with_texts=True)
    flags.add_output(parser, WITHOUT_PHRASES)
    add_opinion_flags(parser)
    flags.add_model(parser, "sentiment; yours needs the labels negative and positive")


def run_opinions(arguments: Namespace) -> None:
    """Find what texts praise, blame and ask for, by aspect."""
    documents, again = itertools.tee(flags.input_documents(arguments))
    with output_stream(arguments.output) as stream:
        sentiment = flags.load_classifier(arguments.model) if arguments.model else None
        from hsk_hf.apps.opinions.finder import OpinionFinder
        from hsk_hf.apps.opinions.writers import write_reviews

        finder = OpinionFinder(opinion_options(arguments), sentiment)
        reviews = finder.read(progress("Reading", again, delay=10, disable=stream.isatty() or None))
        write_reviews(arguments.format, zip(documents, reviews, strict=True), stream)


def add_opinion_flags(parser: Command) -> None:
    """Add --aspect, --aspect-model, --synonyms and --dictionary."""
    help = "an aspect, or 'NAME: WORDS', where * takes the rest; repeat it (default: proposed ones)"
    parser.add("--aspect NAME...", help)
    help = "a multi-label model whose labels are the aspects"
    parser.add("--aspect-model MODEL", help, excludes="--aspect")
    parser.add("--synonyms FILE", "a line for each thing: its name, and then its other wordings")
    parser.add("--dictionary FILE", "names and terms to keep whole, as for hsk parse")


def opinion_options(arguments: Namespace) -> "OpinionOptions":
    from hsk_hf.apps.opinions.finder import OpinionOptions

    return OpinionOptions(*(getattr(arguments, name) for name in OpinionOptions._fields))
