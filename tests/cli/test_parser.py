"""An option that is given twice never loses a value in silence."""

import pytest

from hsk_hf.cli.parser import COMMANDS, build_parser
from hsk_hf.errors import InputError

PARSER = build_parser()
REPEATED = ("--text-column", "--label-column", "--by", "--name")


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_keeps_both_values_or_refuses(name):
    command = PARSER._subparsers._group_actions[0].choices[name]
    options = [one for one in command._actions if one.option_strings and one.nargs != 0]
    assert options
    for option in options:
        flag, (first, second, *_) = option.option_strings[0], option.choices or "12"
        others = [one for one in command._actions if one.required and one is not option]
        start = [name, *(word for one in others for word in (*one.option_strings, "x"))]
        PARSER.parse_args([*start, flag, first, flag, first])
        twice = [*start, flag, first, f"{flag}={second}"]
        if flag in REPEATED or (name, flag) == ("evaluate", "--model"):
            assert getattr(PARSER.parse_args(twice), option.dest) == [first, second]
        else:
            with pytest.raises(InputError, match=flag):
                PARSER.parse_args(twice)


def test_the_refusal_is_one_line_even_if_the_first_value_is_the_default(hsk):
    (line,) = hsk("suggest", "--input", "a", "--rows", 100, "--rows", 5, status=2).err.splitlines()
    assert line.startswith("hsk: error: --rows takes one value")


def test_a_switch_may_be_repeated():
    assert PARSER.parse_args(["predict", "--sharded", "--sharded", "비"]).sharded
