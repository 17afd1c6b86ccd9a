"""`hsk label` as a real process on loopback, and its folder as the command opens it."""

import contextlib
import csv
import io
import subprocess
from urllib.parse import urlencode, urlsplit

import openpyxl

from hsk_hf.apps.label.choices import Choices
from hsk_hf.apps.label.sheets import take_over
from hsk_hf.io.labels import read_names
from hsk_hf.io.readers import read_documents
from hsk_hf.options import ReadOptions
from tests.apps.serve.harness import Server
from tests.helpers import HSK, wait_for

JSON = {"Content-Type": "application/json"}


class Labelling(Server):
    def send(self, route, body=None, headers=JSON):
        """A route without a query of its own gets the token."""
        query = "" if "?" in route else f"?{urlsplit(self.url).query}"
        return super().send(route + query, body, headers)

    def get(self, route):
        with contextlib.closing(self.send(route)) as connection:
            return connection.getresponse().read()

    def act(self, action, tab="a", status=200, **choice):
        found, view = self.ask(f"/{action}", {"tab": tab} | choice)
        assert found == status, view
        return view

    def state(self):
        return self.ask("/state")[1]

    def at_rest(self):
        """Return the state, once the model has learned every choice."""
        return wait_for(lambda: not (state := self.state())["model"]["stage"] and state, 300)

    def rows(self, **query):
        return self.ask(f"/rows?{urlsplit(self.url).query}&{urlencode(query)}")[1]["rows"]

    def sheet(self):
        return list(openpyxl.load_workbook(io.BytesIO(self.get("/sheet.xlsx"))).active.values)


@contextlib.contextmanager
def labelling(file, folder, *options, port=0, program=(HSK,), **settings):
    command = [*program, "label", "--input", file, "--out", folder, f"--port={port}", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8", **settings) as process:
        try:
            messages = ""
            while "listening on" not in messages:
                messages += (line := process.stderr.readline())
                assert line, messages
            yield Labelling(process, messages.split()[-1])
        finally:
            process.kill()
        assert "Traceback" not in process.stderr.read()


def documents_of(file, **options):
    return list(read_documents(str(file), ReadOptions(**options), ["test"]))


def resume(file, folder, *names, **options):
    folder.mkdir(exist_ok=True)
    choices = Choices(folder, documents := documents_of(file, **options))
    take_over(choices, str(file), documents, ReadOptions(**options), read_names(names))
    return choices


def labels_of(choices):
    return ["|".join(choices.names_of(row)) for row in range(len(choices.texts))]


def write_csv(file, rows, heading=("text", "label")):
    with file.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([heading, *rows])
    return file
