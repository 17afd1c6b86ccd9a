"""The command `opinions`, and the flags that it shares with `report`."""

from argparse import Namespace
from typing import TYPE_CHECKING

from hsk_hf.cli.flags import Command

if TYPE_CHECKING:
    from hsk_hf.apps.opinions.finder import OpinionOptions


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
