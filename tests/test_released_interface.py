"""A program written against any release keeps working.

fixtures/interface.json holds what each release offered. Add to it, and never take from it.
"""

import dataclasses
import http.client
import inspect
import json
import pkgutil
import subprocess

import pytest

import hsk_hf
from hsk_hf.cli.parser import build_parser
from tests.helpers import HSK, ROOT, free_port, python, wait_for

FIXTURES = ROOT / "tests" / "fixtures"
RELEASES = json.loads((FIXTURES / "interface.json").read_bytes())
each_release = pytest.mark.parametrize("release", RELEASES.values(), ids=list(RELEASES))


def find(name):
    return pkgutil.resolve_name(f"hsk_hf.{name}")


def accepts(function, released):
    """Whether every call that fitted the `released` parameters still means the same."""
    old = inspect.signature(eval(f"lambda {released}: 0")).parameters.values()
    new = inspect.signature(function)
    new = new.replace(parameters=[one for one in new.parameters.values() if one.name != "self"])
    positional = [one.name for one in old if one.kind == one.POSITIONAL_OR_KEYWORD]
    named = [one for one in old if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)]
    # A method that passed `*args` on to transformers did not show which of them it needed.
    bind = new.bind_partial if any(one.kind == one.VAR_POSITIONAL for one in old) else new.bind
    try:
        bind(**{one.name: None for one in named})
        bind(**{one.name: None for one in named if one.default is one.empty})
        placed = bind(*positional, **{x.name: x.name for x in named[len(positional) :]}).arguments
    except TypeError:
        return False
    return all(name == value for name, value in placed.items() if isinstance(value, str))


@each_release
def test_names_and_their_parameters(release):
    assert set(release["exported"]) <= set(hsk_hf.__all__)
    for name in release["exported"] + release["properties"]:
        find(name)
    broken = {
        name: released
        for name, released in release["signatures"].items()
        if not accepts(find(name).__init__ if inspect.isclass(find(name)) else find(name), released)
    }
    assert not broken


@pytest.mark.parametrize(
    "changed", [lambda b, a=0: 0, lambda a: 0, lambda a, b: 0, lambda a, c=0, b=0: 0]
)
def test_a_moved_lost_or_newly_required_parameter_is_noticed(changed):
    assert accepts(lambda a, b=0, c=0: 0, "a, b=...")
    assert not accepts(changed, "a, b=...")


@each_release
def test_fields(release):
    for name, released in release["fields"].items():
        if name == "HSKConfig":
            today = dir(hsk_hf.HSKConfig())
        else:
            today = [field.name for field in dataclasses.fields(find(name))]
        assert not set(released) - set(today), name


@each_release
def test_keyword_options(release, tmp_path):
    for name, options in release["options"].items():
        # An unknown option would be refused before the file is looked for.
        with pytest.raises(hsk_hf.InputError, match="there is no file"):
            find(name)(tmp_path / "missing.txt", tmp_path / "out", **options)


@each_release
def test_commands_flags_and_choices(release):
    parser = build_parser()
    for command, flags in release["commands"].items():
        for flag in ("", *flags):
            parser.parse_args(f"{command} {flag}".split())


@pytest.mark.slow
def test_routes_and_their_parameters():
    def status(route, parameters=None):
        body = parameters and json.dumps({"inputs": "비가 온다", "parameters": parameters})
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        try:
            connection.request(*route.split(), body, {"Content-Type": "application/json"})
            return connection.getresponse().status
        except ConnectionRefusedError:
            return None
        finally:
            connection.close()

    port = free_port()
    command = [HSK, "serve", "--model", FIXTURES / "format-2", "--port", str(port)]
    with subprocess.Popen(command) as server:
        try:
            wait_for(lambda: server.poll() is not None or status("GET /health"))
            for release in RELEASES.values():
                for route, parameters in release.get("routes", {}).items():
                    assert status(route, parameters) == 200, route
        finally:
            server.terminate()


@pytest.mark.slow
@pytest.mark.parametrize(
    "imports", ["transformers, hsk_hf", "hsk_hf, transformers", "hsk_hf.modeling_hsk"]
)
def test_the_pipelines_are_registered_whatever_is_imported_first(imports):
    registered = python(f"""
        import json, {imports}
        from transformers.pipelines import PIPELINE_REGISTRY
        print(json.dumps(PIPELINE_REGISTRY.get_supported_tasks()))
    """)
    assert {task for one in RELEASES.values() for task in one["pipelines"]} <= set(registered)
