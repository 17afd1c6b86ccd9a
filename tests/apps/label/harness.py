"""`hsk label` as a real process on loopback."""

import contextlib
import subprocess

from tests.apps.serve.harness import Server
from tests.helpers import HSK

JSON = {"Content-Type": "application/json"}


class Labelling(Server):
    def act(self, action, tab="a", status=200, **choice):
        found, view = self.ask(f"/{action}", {"tab": tab} | choice, JSON)
        assert found == status, view
        return view

    def state(self):
        return self.ask("/state")[1]


@contextlib.contextmanager
def labelling(file, folder, *options):
    command = [HSK, "label", "--input", file, "--out", folder, "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            line = next(line for line in process.stderr if "listening on" in line)
            yield Labelling(process, line.split()[-1])
        finally:
            process.kill()
        assert "Traceback" not in process.stderr.read()
