"""A parser that lets no option be lost or ignored, the shared flags, and what those flags name.

Where only the data can tell that a flag has no effect, `run_NAME` refuses it: `arguments.given`
holds the flags that the user typed. Modules that import torch are imported inside functions, so
that help and errors come at once.
"""

import dataclasses
from argparse import Action, ArgumentParser, Namespace, _ArgumentGroup
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from hsk_hf.cli.output import choose_format
from hsk_hf.errors import InputError
from hsk_hf.io.readers import EVALUATION_SPLITS, read_documents
from hsk_hf.options import (
    HUB_ARGUMENTS,
    Conditions,
    Options,
    ReadOptions,
    at_revision,
    check_conditions,
    flag_of,
)
from hsk_hf.saving.locations import SHIPPED_MODEL, TOKENIZER_CONFIG, model_folder, read_object
from hsk_hf.text.analyzers import kkma
from hsk_hf.text.document import Document
from hsk_hf.text.words import check_texts

if TYPE_CHECKING:
    from hsk_hf.model.hsk import Classifier
    from hsk_hf.model.parser import Parser
    from hsk_hf.text.tokenizer import Tokenizer

LINES = "a text per line"
DATA_HELP = "a table (CSV, TSV, JSON, Parquet, xlsx), an archive, a folder or a dataset's Hub id"
COUNTS = ("--top", "--rows", "--queue")  # These must be above 0.


class Command(ArgumentParser):
    """An `ArgumentParser` that raises `InputError`, and checks how flags are combined."""

    def __init__(self, name: str, description: str | None) -> None:
        self.arguments: dict[str, Action] = {}  # By flag, or by a positional argument's name.
        self.formats: Collection[str] = ()  # Those that --format and the suffix of --output choose.
        self._conditions: dict[str, tuple[Conditions, Conditions]] = {}
        self._groups: dict[str, _ArgumentGroup] = {}
        self._pins_revision = False
        super().__init__(f"hsk {name}", description=description, allow_abbrev=False)
        for action in (None, "store"):
            self.register("action", action, _StoreOnce)

    def add(
        self,
        usage: str,
        help: str | None = None,
        needs: Conditions = (),
        excludes: Conditions = (),
        group: str | None = None,
        **settings: Any,
    ) -> None:
        """Add an argument as its usage shows it: "data", "--json", "--top N" or "--by COLUMN...".

        `needs` and `excludes` say when a flag has an effect (see `check_conditions`), `group` is
        its heading in the help, and `settings` are argparse's.
        """
        name, _, value = usage.partition(" ")
        if not name.startswith("-"):
            settings["metavar"] = value or name.upper()
        elif value.endswith("..."):
            settings |= {"metavar": value.removesuffix("..."), "action": "append", "default": []}
        elif value:
            settings["metavar"] = value
        elif not settings:
            settings["action"] = "store_true"
        if group and group not in self._groups:
            self._groups[group] = self.add_argument_group(group)
        section = self._groups[group] if group else self
        self.arguments[name] = section.add_argument(name, help=help, **settings)
        self._conditions[name] = needs, excludes

    def add_revision(self) -> None:
        """Add --revision, if an argument may be a Hub id and the command has no such flag."""
        names = {action.dest for action in self.arguments.values()}
        self._pins_revision = "revision" not in names and not names.isdisjoint(HUB_ARGUMENTS)
        if self._pins_revision:
            self.add("--revision NAME", "the branch, tag or commit of the Hub id")

    def parse(self, words: Sequence[str]) -> Namespace:
        """Return the values of a command line, with the set of typed flags as `given`."""
        arguments = self.parse_args(words, Namespace(given=set()))
        values = {flag: getattr(arguments, x.dest, None) for flag, x in self.arguments.items()}
        # A switch or a repeated flag leaves its default only if it is typed.
        for flag, action in self.arguments.items():
            if action.option_strings and values[flag] not in (None, action.default):
                arguments.given.add(flag)
        if self.formats:
            chosen = choose_format(arguments.format, arguments.output, self.formats)
            arguments.format = values["--format"] = chosen
        for flag, conditions in self._conditions.items():
            if flag in arguments.given:
                value = values[flag]
                if "" in (value if isinstance(value, list) else [value]):  # As from "$UNSET".
                    raise InputError(f"{flag} is empty; give it a value, or leave it out")
                if flag in COUNTS and isinstance(value, int) and value < 1:
                    raise InputError(f"{flag} must be above 0, not {value}")
                check_conditions(flag, *conditions, arguments.given, values)
        if self._pins_revision:
            vars(arguments).update(at_revision(arguments.revision, vars(arguments)))
        return arguments

    def format_help(self) -> str:
        # argparse's usage line would list every flag a second time.
        words = [self.prog]
        for action in self.arguments.values():
            if action.required or not action.option_strings:
                value = f"{action.metavar or action.dest.upper()}{'...' * bool(action.nargs)}"
                words += [*action.option_strings, f"[{value}]" if action.nargs == "*" else value]
        self.usage = " ".join([*words, "[OPTIONS]"])
        return super().format_help()

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


class _StoreOnce(Action):
    """Stores a value, and refuses a different one, with which argparse would replace it."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, value: object, flag: str | None = None
    ) -> None:
        if flag in namespace.given and value != getattr(namespace, self.dest):
            raise InputError(f"{flag} takes one value, but was given different ones; keep one")
        if flag:
            namespace.given.add(flag)
        setattr(namespace, self.dest, value)


def add_options(
    parser: Command, options: type[Options], without: Collection[str] = (), needs: Conditions = ()
) -> None:
    """Add a flag for each field of a dataclass, under its group's title in the help."""
    for field in dataclasses.fields(options):
        if field.name not in without:
            settings = {"needs": needs, **field.metadata}
            settings.pop("flag", None)
            parser.add(flag_of(field), dest=field.name, default=field.default, **settings)


def chosen(arguments: Namespace, options: type[Options]) -> dict[str, Any]:
    """Return the fields of `options` that the user gave, as keyword arguments."""
    given = (field for field in dataclasses.fields(options) if flag_of(field) in arguments.given)
    return {field.name: getattr(arguments, field.name) for field in given}


def read_options(arguments: Namespace) -> ReadOptions:
    return ReadOptions(**chosen(arguments, ReadOptions))


def add_model(parser: Command, default: str = "news-topics; sentiment ships too") -> None:
    parser.add("--model MODEL", f"a folder or a Hub id (default: {default})")


def add_json(parser: Command) -> None:
    parser.add("--json", "print JSON, with scores from 0 to 1")


def add_input(
    parser: Command, with_texts: bool = False, with_labels: bool = False, what: str = LINES
) -> None:
    """Add --input and the options for reading it. `what` says what a plain file holds."""
    if with_texts:
        parser.add("texts TEXT", "in place of --input", nargs="*")
    else:
        parser.set_defaults(texts=[])
    help = f"{what}, or {DATA_HELP}; - is standard input"
    parser.add("--input FILE", help, required=not with_texts)
    unused = () if with_labels else ("label_column", "label_separator")
    add_options(parser, ReadOptions, without=unused, needs="--input")


def add_output(parser: Command, formats: Collection[str]) -> None:
    """Add --output and --format. After parsing, `arguments.format` is always one of `formats`."""
    parser.formats = formats
    parser.add("--format", "default: by --output's suffix, or text", choices=formats)
    parser.add("--output FILE", "default: standard output")


def add_names(parser: Command) -> None:
    help = "a class, or 'NAME: WORDS' with words that describe it; repeat it for each class"
    parser.add("--name NAME...", help)


def add_language(parser: Command, default: str = "ko") -> None:
    help = f"the language that the page opens in (default: {default})"
    parser.add("--language", help, choices=("ko", "en"), default=default)


def add_evidence_share(parser: Command, excludes: Conditions = ()) -> None:
    help = "the most of a text's words that its evidence keeps (default: 0.4, up to 40 words)"
    parser.add("--evidence-share S", help, type=float, excludes=excludes)


def input_documents(arguments: Namespace, with_trees: bool = False) -> Iterator[Document]:
    """Return the texts on the command line, or the rows of --input."""
    if bool(arguments.texts) == (arguments.input is not None):
        raise InputError("give either texts or --input FILE (- is standard input)")
    if arguments.texts:
        return map(Document, check_texts(arguments.texts))
    return read_documents(arguments.input, read_options(arguments), EVALUATION_SPLITS, with_trees)


def start_analyzer(model: str | None) -> None:
    """Start Kkma if the model needs it, so that it loads its dictionary while torch loads."""
    stored = read_object(model_folder(model or SHIPPED_MODEL) / TOKENIZER_CONFIG)
    if stored and stored.get("analyzes", True) and stored.get("analyzer", "kkma") == "kkma":
        kkma.start()


def load_classifier(name: str | None) -> "tuple[Classifier, Tokenizer]":
    """Load a model and its tokenizer onto the best device."""
    start_analyzer(name)
    from hsk_hf.inference import load_to_run

    return load_to_run(name)


def load_parser(name: str | None) -> "Parser":
    """Load a parser onto the best device."""
    from hsk_hf.inference import best_device
    from hsk_hf.saving.loading import PARSER

    return PARSER.load(name).to(best_device())
