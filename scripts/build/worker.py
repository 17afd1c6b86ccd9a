"""Rebuild the analysers' worker.jar from the sources beside it. Needs javac 25 or later."""

import argparse
import os
import subprocess
import tempfile
import zipfile
from pathlib import Path

from hsk_hf.text.analyzers import hannanum, kkma, komoran
from hsk_hf.text.analyzers.jvm import WORKER_JAR


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--javac", default="javac")
    javac = parser.parse_args().javac
    sources = sorted(WORKER_JAR.parent.glob("*.java"))
    classpath = os.pathsep.join(map(str, [*kkma.jars(), *hannanum.jars(), *komoran.jars()]))
    with tempfile.TemporaryDirectory() as build:
        options = ["--release", "25", "-encoding", "UTF-8", "-cp", classpath, "-d", build]
        subprocess.run([javac, *options, *sources], check=True)
        classes = sorted(Path(build).rglob("*.class"))
        entries = {path.relative_to(build).as_posix(): path for path in classes}
        # The sources ride along, so that a test can tell when the jar is stale.
        entries |= {path.name: path for path in sources}
        with zipfile.ZipFile(WORKER_JAR, "w") as jar:
            for name, path in entries.items():
                jar.writestr(zipfile.ZipInfo(name), path.read_bytes(), zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main()
