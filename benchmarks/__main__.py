"""Print the table of docs/benchmarks.md. Run it on an idle machine.

    python -m benchmarks --data DATA [--only NAME] [--dlib-python PYTHON]

DATA holds `lfw/`, `kgbd/`, `tb/`, `shapes/` and `samples/family.jpg`. PYTHON is an interpreter that has
`face_recognition`, as from: micromamba create -p DIR -c conda-forge face_recognition "setuptools<80"
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from benchmarks.timing import Row, beside, medians
from zoo.card import table

PARTS = ("command", "faces", "tb", "gait", "expression")


def command() -> Iterator[Row]:
    """How soon `zoo list` answers."""
    jobs = (["-m", "zoo", "list"], ["-c", "import tensorflow"])
    times = medians(
        *(lambda job=job: subprocess.run([sys.executable, *job], capture_output=True) for job in jobs),
        repeats=3,
    )
    yield beside("zoo list", times[0], "import tensorflow", times[1])


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument(
        "--data", type=Path, default=os.environ.get("ZOO_DATA"), required="ZOO_DATA" not in os.environ
    )
    options.add_argument("--only", choices=PARTS, action="append")
    options.add_argument("--dlib-python")
    arguments = options.parse_args()
    rows: list[Row] = []
    for part in arguments.only or PARTS:
        rows += command() if part == "command" else import_module(f"benchmarks.{part}").run(arguments)
    print(table(("job", "ours", "peer", "ours is"), rows))
