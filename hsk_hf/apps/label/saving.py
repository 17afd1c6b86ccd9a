"""Save the page's model, and write its report, while labelling goes on."""

import hashlib
import json
import shutil
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from hsk_hf.apps.label.choices import Choices, Refusal
from hsk_hf.apps.label.score import MIN_JUDGED
from hsk_hf.apps.label.session import Session, describe
from hsk_hf.io.labels import Name
from hsk_hf.io.writers.tables import to_json

MODEL, REPORT, SCRATCH = "model", "report.html", ".hsk-report-rows"


class Saving:
    """Keeps `model/` and `report.html`, and knows whether they are of today's labels.

    Args:
        by: The cells of each column that the report counts by.
        options: Further flags of `hsk report`.
    """

    def __init__(
        self, session: Session, folder: Path, by: Mapping[str, list[object]], options: Sequence[str]
    ) -> None:
        self.report, self._folder, self._session, self._by = folder / REPORT, folder, session, by
        self._options = [*options, *(f"--by={column}" for column in by)]
        self._stage: str | None = None  # A key of the page's wording.
        self._error = ""
        self._process: subprocess.Popen[bytes] | None = None
        self._digest = (0, "")  # The labels' digest, when there were so many events.
        shutil.rmtree(folder / SCRATCH, ignore_errors=True)  # A kill may have left it.

    @property
    def is_running(self) -> bool:
        return self._stage in ("training", "reporting")

    def progress(self) -> dict[str, object]:
        choices, stage, has_report = self._session.choices, self._stage, self.report.exists()
        if stage is None and has_report:
            if self._digest[0] != len(choices.events):
                digest = _digest(choices, choices.state.classes, choices.labels())
                self._digest = len(choices.events), digest
            saved = next((x["digest"] for x in reversed(choices.events) if "digest" in x), None)
            is_current = saved == self._digest[1] and (self._folder / MODEL).exists()
            stage = "trained" if is_current else "outOfDate"
        folder = str((self._folder / MODEL).resolve())
        return {"stage": stage, "error": self._error, "has_report": has_report, "folder": folder}

    def start(self) -> None:
        if sum(count > 1 for count in self._session.choices.counts().values()) < 2:
            raise Refusal("tooFewLabels")
        if not self.is_running:
            self._stage, self._error = "training", ""
            self._session.learn(then=threading.Thread(target=self._run, daemon=True).start)

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
        shutil.rmtree(self._folder / SCRATCH, ignore_errors=True)

    def _run(self) -> None:
        session, choices = self._session, self._session.choices
        if not ((findings := session.findings) and session.learner):
            self._stage = "trainingFailed" if session.error else "tooFewLabels"
            self._error = session.error
            return
        lesson = findings.fit.lesson
        try:
            with session.lock:  # From here on, the model and the report may be of other labels.
                choices.append({"kind": "saved", "digest": ""})
            session.learner.save(findings.fit, self._folder / MODEL)
            self._stage = "reporting"
            learned = findings.fit.targets.items()  # The report counts labels as the model does.
            names = {group: [lesson.classes[x].label for x in row] for group, row in learned}
            self._write_report(names, list(Counter(lesson.sample).elements()))
            with session.lock:
                digest = _digest(choices, lesson.classes, lesson.labels)
                choices.append({"kind": "saved", "digest": digest})
            self._stage = None
        except Exception as error:  # Whatever it is, the page must not wait for ever.
            self._stage, self._error = "trainingFailed", describe(error)
        finally:
            shutil.rmtree(self._folder / SCRATCH, ignore_errors=True)

    def _write_report(self, names: Mapping[int, list[str]], sample: list[int]) -> None:
        choices = self._session.choices
        rows = (
            {column: cells[at] for column, cells in self._by.items()}
            | {"text": text, "label": names.get(choices.groups[text], [])}
            for at, text in enumerate(choices.texts)
        )
        command = [sys.executable, "-m", "hsk_hf", "report", *self._options]
        command += [f"--model={self._folder / MODEL}", f"--output={self.report}"]
        command += [f"--input={self._write('rows', rows)}"]
        command += ["--text-column=text", "--label-column=label"]
        if len(set(sample)) >= MIN_JUDGED:
            checked = ({"text": choices.text_of(x), "label": names[x]} for x in sample)
            command += [f"--checked={self._write('checked', checked)}"]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        messages = self._process.communicate()[1].decode(errors="replace").strip()
        if self._process.returncode:
            raise ChildProcessError(messages.rpartition("\n")[2].removeprefix("hsk: error: "))

    def _write(self, name: str, rows: Iterable[Mapping[str, object]]) -> Path:
        (path := self._folder / SCRATCH / f"{name}.jsonl").parent.mkdir(exist_ok=True)
        path.write_text("".join(to_json(row) + "\n" for row in rows), encoding="utf-8")
        return path


def _digest(choices: Choices, classes: Mapping[int, Name], labels: Mapping[int, list[int]]) -> str:
    """Return what changes with the classes, the labels, and the file's texts."""
    names = {number: name.label for number, name in classes.items()}
    labelled = sorted((choices.checksums[group], row) for group, row in labels.items())
    content = [names, labelled, len(choices.texts), sum(choices.checksums.values())]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()
