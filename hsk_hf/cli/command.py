"""The argument parser of one command, which lets no option be lost or ignored.

To add a flag, call `parser.add_argument` in the command's `add_NAME`, as with argparse:

    parser.add_argument("--time-zone", metavar="ZONE", needs="--by", excludes="--date-order none")

`needs` and `excludes` say when the flag has an effect (see `hsk_hf.options.check_conditions`),
and `group` is its heading in the help. Where only the data can tell, `run_NAME` refuses the flag
itself: `arguments.given` holds the flags that the user typed.

A flag that Python functions take too is a field in hsk_hf/options.py, with the same settings.
"""

from argparse import Action, ArgumentParser, Namespace, _ArgumentGroup
from collections.abc import Collection, Sequence
from typing import Any, NoReturn

from hsk_hf.errors import InputError
from hsk_hf.io.writers.formats import choose_format
from hsk_hf.options import Conditions, check_conditions


class Command(ArgumentParser):
    """An `ArgumentParser` that raises `InputError`, and checks how flags are combined."""

    def __init__(self, name: str, description: str | None) -> None:
        self.arguments: dict[str, Action] = {}  # By flag, or by a positional argument's name.
        self.formats: Collection[str] = ()  # Those that --format and the suffix of --output choose.
        self._conditions: dict[str, tuple[Conditions, Conditions]] = {}
        self._groups: dict[str, _ArgumentGroup] = {}
        super().__init__(f"hsk {name}", description=description, allow_abbrev=False)
        for action in (None, "store"):
            self.register("action", action, _StoreOnce)

    def add_argument(
        self,
        *names: str,
        needs: Conditions = (),
        excludes: Conditions = (),
        group: str | None = None,
        **settings: Any,
    ) -> Action:
        if group and group not in self._groups:
            self._groups[group] = self.add_argument_group(group)
        add = self._groups[group].add_argument if group else super().add_argument
        action = add(*names, **settings)
        self.arguments[names[0]], self._conditions[names[0]] = action, (needs, excludes)
        return action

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
                check_conditions(flag, *conditions, arguments.given, values)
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
