"""Print the table of docs/benchmarks.md. Run it on an idle machine.

    python -m benchmarks --data DATA [--only NAME] [--dlib-python PYTHON] [--earlier DIR]

DATA holds `lfw/`, `utkface/`, `kgbd/`, `tb/`, `shapes/` and `samples/`. PYTHON is an interpreter
that has `face_recognition`, as from: micromamba create -p DIR -c conda-forge face_recognition "setuptools<80"
"""

import argparse
import os
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.timing import Comparison
from zoo.store.card import table

PARTS = (
    "command",
    "serving",
    "interfaces",
    "load",
    "video",
    "haar",
    "faces",
    "sface",
    "detectors",
    "earlier",
    "tb",
    "gait",
    "expression",
    "scale",
)

if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument(
        "--data", type=Path, default=os.environ.get("ZOO_DATA"), required="ZOO_DATA" not in os.environ
    )
    options.add_argument("--only", choices=PARTS, action="append")
    options.add_argument("--dlib-python")
    options.add_argument("--earlier", type=Path, help="a folder of 0.1.0's models, each saved under its name")
    arguments = options.parse_args()
    rows: list[Comparison] = []
    for part in arguments.only or PARTS:
        for row in import_module(f"benchmarks.{part}").run(arguments):
            print(*row, sep="; ", file=sys.stderr)
            rows.append(row)
    print(table(("job", "ours", "peer", "ours is"), rows))
