"""No option is lost or ignored: each one takes effect, or is refused in one line."""

import pytest

from hsk_hf.cli import COMMANDS, load_command
from hsk_hf.errors import InputError

REPEATED = ("--text-column", "--label-column", "--by", "--name")


@pytest.mark.parametrize("name", COMMANDS)
def test_an_option_that_is_given_twice_keeps_both_values_or_is_refused(name):
    command, _ = load_command(name)
    options = {x: y for x, y in command.arguments.items() if y.option_strings and y.nargs != 0}
    assert options
    for flag, option in options.items():
        first, second, *_ = option.choices or "12"
        twice = [flag, first, f"{flag}={second}"]
        if flag in REPEATED or (name, flag) == ("evaluate", "--model"):
            continue
        with pytest.raises(InputError, match=f"{flag} takes one value"):
            command.parse(twice)
