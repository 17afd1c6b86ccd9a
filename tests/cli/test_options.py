"""No option is lost or ignored: it takes effect, or it is refused in one line."""

import inspect
import shlex
from argparse import Namespace, _AppendAction

import pandas
import pytest

import hsk_hf
from hsk_hf.cli import COMMANDS, flags, load_command
from hsk_hf.errors import InputError
from hsk_hf.options import PretrainOptions, TrainOptions, takes


def parse(line):
    name, *words = shlex.split(line)
    return load_command(name)[0].parse(words)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_second_value_is_kept_or_refused(name):
    command, _ = load_command(name)
    for flag, action in command.arguments.items():
        if not action.option_strings or action.nargs == 0:
            continue
        first, second, *_ = action.choices or "12"
        required = [x for x in command.arguments.values() if x.required and x is not action]
        start = [word for x in required for word in (*x.option_strings, "x")]
        words = [*start, flag, first, f"{flag}={second}"]
        if isinstance(action, _AppendAction):
            arguments = command.parse_args(words, Namespace(given=set()))
            assert getattr(arguments, action.dest) == [first, second]
        else:
            with pytest.raises(InputError, match=f"{flag} takes one value"):
                command.parse(words)


@pytest.mark.parametrize("name", COMMANDS)
def test_conditions_name_flags_and_values_that_the_command_has(name):
    command, _ = load_command(name)
    for declared in (x for pair in command._conditions.values() for x in pair):
        for condition in [declared] if isinstance(declared, str) else declared:
            flag, _, values = condition.partition(" ")
            choices = command.arguments[flag].choices
            assert not (values and choices) or set(values.split("|")) <= set(choices)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict 비 --split test", "--split needs --input"),
        ("parse 비 --encoding cp949", "--encoding needs --input"),
        ("predict 비 --no-header", "--no-header needs --input"),
        ("predict --input a --label-column 2", "unrecognized arguments: --label-column"),
        ("discover --input a --label-separator ,", "unrecognized arguments: --label-separator"),
        ("predict 비 --labels-only --evidence-share 0.4", "no effect with --labels-only"),
        ("parse 비 --format jsonl --no-morphemes --dictionary a", "no effect with --no-morphemes"),
        ("parse 비 --analyzer kkma --output a.ann", "--analyzer has no effect with --format brat"),
        ("search [] --input a --counts", "--counts needs --by"),
        ("search [] --input a --by lemma --output a.csv", "--by needs --counts or"),
        ("report --input a --output b --time-zone UTC", "--time-zone needs --by"),
        ("discover --input a --overwrite", "--overwrite needs --out"),
        ("pretrain a --out b --layers 3", "--layers needs --base none"),  # 3 is the default.
        ("pretrain a --out b --base c --rows 9", "--rows needs --base none"),
        ("train a --out b --hub-private", "--hub-private needs --push-to-hub"),
        ("train a --out b --epochs 2 --max-steps 9", "--epochs has no effect with --max-steps"),
        ("train a --out b --from c --base d", "--base has no effect with --from"),
        ("train a --out b --keep-labels", "--keep-labels needs --from"),
        ("predict 비 --model ''", "--model is empty"),
        ("evaluate a --model b --model ''", "--model is empty"),
        ("suggest --input a --rows 100 --rows 5", "--rows takes one value"),  # 100 is the default.
        ("train a --out b --epoch 2", "unrecognized arguments: --epoch"),
        ("train a --out b --seed x", "invalid int value"),
        ("train a", "required: --out"),
        ("trian a", "there is no command trian"),
        ("", "name a command"),
    ],
)
def test_a_wrong_command_line_gets_one_line(hsk, tmp_path, monkeypatch, line, message):
    monkeypatch.chdir(tmp_path)
    printed = hsk(*shlex.split(line), status=2)
    (error,) = printed.err.splitlines()
    assert (error.startswith("hsk: error: "), message in error, printed.out) == (True, True, "")


@pytest.mark.parametrize(
    ("line", "given"),
    [
        ("predict --sharded --sharded 비", "--sharded"),
        ("predict --model a --model a 비", "--model"),
        ("predict --input a --split test", "--input --split"),
        ("parse 비 --dictionary a --output b.conllu", "--dictionary --output"),
        ("search [] --input a --by b --counts --format csv", "--input --by --counts --format"),
        ("pretrain a --out b --rows 9 --base none", "--out --rows --base"),
    ],
)
def test_flags_that_have_an_effect_are_taken(line, given):
    assert parse(line).given == set(given.split())


def test_a_revision_goes_to_the_one_hub_id():
    assert parse("predict 비 --model team/topics --revision v2").model == "team/topics@v2"
    assert parse("train team/rows --out b --revision v2").data == "team/rows@v2"
    with pytest.raises(InputError, match="--revision could be"):
        parse("evaluate team/rows --model team/topics --revision v2")


def test_a_function_gets_only_the_options_that_were_typed():
    arguments = parse("train a --out b --from c --seed 42 --cpu --text-column 1 --text-column 2")
    typed = {"from_model": "c", "seed": 42, "cpu": True, "text_column": ["1", "2"]}
    assert flags.chosen(arguments, TrainOptions) == typed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hub_private": True}, "--hub-private needs --push-to-hub"),
        ({"epochs": 2, "max_steps": 9}, "--epochs has no effect with --max-steps"),
        ({"preset": "large"}, "not one of small, paper"),
        ({"batch_size": 0}, "--batch-size must be above 0"),
        ({"learning_rate": float("nan")}, "--learning-rate must be above 0"),
        ({"seed": -1}, "--seed must lie between"),
    ],
)
def test_python_is_held_to_the_same_rules(options, message):
    with pytest.raises(InputError, match=message):
        TrainOptions(**options)


def test_python_may_pass_defaults_and_tables():
    table = pandas.DataFrame({"text": ["비"]})
    assert TrainOptions(eval=table, hub_private=False, epochs=None, max_steps=9).eval is table
    assert PretrainOptions(base="none", rows=9).rows == 9


@takes(TrainOptions)
def train(data, out, options):
    """Return the arguments."""
    return data, out, options


def test_takes_turns_keywords_into_options():
    expected = ("a", "b", TrainOptions(seed=1))
    assert train("a", "b", seed=1) == train(out="b", seed=1, data="a") == expected
    with pytest.raises(TypeError, match="has no option epoch; did you mean epochs"):
        train("a", "b", epoch=1)
    with pytest.raises(TypeError, match="positional"):
        train("a", "b", TrainOptions())


def test_takes_shows_the_options_in_the_signature_and_the_help():
    parameters = inspect.signature(train).parameters
    assert (list(parameters)[:2], "options" in parameters) == (["data", "out"], False)
    assert str(parameters["seed"]) == "seed: int = 42"
    assert train.__doc__.startswith("Return the arguments.")
    assert "push_to_hub: upload the finished model" in train.__doc__


def test_the_help_lists_the_commands_and_groups_the_flags(hsk):
    assert set(COMMANDS) <= set(hsk("--help").out.split())
    assert hsk("--version").out == f"hsk-hf {hsk_hf.__version__}\n"
    usage, *sections = hsk("train", "--help").out.split("\n\n")
    assert usage == "usage: hsk train DATA --out DIR [OPTIONS]"
    (schedule,) = (section for section in sections if section.startswith("the schedule:"))
    assert ("--epochs" in schedule, "--resume" in schedule) == (True, False)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_its_help(hsk, name):
    assert hsk(name, "--help").out.startswith(f"usage: hsk {name} ")
