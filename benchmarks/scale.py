"""Each command at a usual size and at ten times that: its CPU time and its peak memory.

    python -m benchmarks.scale [--only JOB] [--shrink N]

The inputs are made here, so no data is needed. CPU time is the whole process's, so other work on the machine
changes it little. It includes the start, which is why ten times the input takes less than ten times as long.
Blank photos measure everything but the networks, at a small part of their cost.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import matplotlib
import numpy as np

from benchmarks.timing import Comparison, zoo_command
from zoo.store.card import table
from zoo.tasks.gait.skeletons.simulate import simulated_walk

_EACH = 5  # files a person
_PORTRAIT = Path(matplotlib.get_data_path(), "sample_data", "grace_hopper.jpg")


def _files(folder: Path, count: int, suffix: str) -> Iterator[tuple[int, Path]]:
    """Numbered files in a folder a person, listed with a person and an age in `labels.csv` beside it."""
    with folder.with_name("labels.csv").open("w") as labels:
        print("path,person,age,gender", file=labels)
        for number in range(count):
            person = f"person {number // _EACH}"
            (folder / person).mkdir(parents=True, exist_ok=True)
            name = f"{person}/{number}{suffix}"
            print(f"{folder.name}/{name},{person},{number // _EACH % 90},{'fm'[number % 2]}", file=labels)
            yield number, folder / name


def blank_photos(folder: Path, count: int) -> None:
    """Tiny pictures of noise, each different."""
    rng = np.random.default_rng(0)
    for _, file in _files(folder, count, ".png"):
        cv2.imwrite(str(file), rng.integers(100, 140, (16, 16), np.uint8))


def photos(folder: Path, count: int) -> None:
    """One face, warped and blotched in each person's own way, so that few count as copies."""
    head = cv2.resize(np.asarray(cv2.imread(str(_PORTRAIT)))[70:370, 110:410], (96, 96))
    grid = np.indices((96, 96), np.float32)[::-1].transpose(1, 2, 0)
    for number, file in _files(folder, count, ".jpg"):
        own, chance = np.random.default_rng(number // _EACH), np.random.default_rng([1, number])
        shifts = cv2.resize(own.normal(0, 3, (5, 5, 2)), (96, 96)) + chance.normal(0, 2, 2)
        face = cv2.remap(head, (grid + shifts).astype(np.float32), np.empty(0), cv2.INTER_LINEAR)
        blotches = cv2.resize(own.normal(0, 18, (16, 16)), (96, 96))[..., None]
        cv2.imwrite(str(file), (face + blotches).clip(0, 255).astype(np.uint8))


def walks(folder: Path, count: int) -> None:
    """Simulated walks of 150 frames, as text."""
    for number, file in _files(folder, count, ".csv"):
        np.savetxt(file, simulated_walk(*divmod(number, _EACH)).reshape(-1, 60), "%.3f", ",")


class Job(NamedTuple):
    """A command, where DATA is the folder that `make` fills and TABLE lists it; and the larger size."""

    command: str
    make: Callable[[Path, int], None]
    size: int


JOBS = {
    "predict-blank": Job("predict age-fast DATA --json --csv OUT", blank_photos, 50_000),
    "evaluate-blank": Job("evaluate age-fast TABLE", blank_photos, 100_000),
    "predict-walks": Job("predict gait-embed DATA --json", walks, 5_000),
    "evaluate-walks": Job("evaluate gait-embed DATA", walks, 5_000),
    "enroll-walks": Job("enroll gait-embed DATA --out OUT", walks, 5_000),
    "finetune-walks": Job("finetune gait-embed DATA --out OUT", walks, 5_000),
    "predict-photos": Job("predict age-fast DATA --json", photos, 50_000),
    "evaluate-photos": Job("evaluate age-fast TABLE", photos, 50_000),
    "enroll-photos": Job("enroll face-embed DATA --out OUT", photos, 50_000),
    "finetune-photos": Job("finetune age-fast TABLE --epochs 1 --out OUT", photos, 50_000),
}


def measure(command: str, data: Path) -> tuple[float, float]:
    """The CPU seconds and the peak megabytes of a command."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as errors:
        places = {"DATA": data, "TABLE": data.with_name("labels.csv"), "OUT": Path(scratch, "out")}
        words = zoo_command(*(places.get(word, word) for word in command.split()))
        environment = os.environ | {"ZOO_CACHE": str(Path(scratch, "cache"))}
        process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=errors, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            raise RuntimeError(f"zoo {command} failed: {errors.read()[-2000:]}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def compare(names: Sequence[str], shrink: int = 1) -> Iterator[Comparison]:
    """A row for each job: its cost at the larger size, that at a tenth of it, and their ratio."""
    with tempfile.TemporaryDirectory() as scratch:
        for job in (JOBS[name] for name in names):
            costs, size, kind = [], job.size // shrink, job.make.__name__.replace("_", " ")
            for count in (size, size // 10):
                if not (data := Path(scratch, f"{count} {kind}", "data")).exists():
                    data.mkdir(parents=True)
                    job.make(data, count)
                costs.append(measure(job.command, data))
            large, small = (f"{seconds:,.0f} s of CPU, {memory:,.0f} MB" for seconds, memory in costs)
            time, memory = np.divide(costs[0], costs[1])
            yield (
                f"zoo {' '.join(job.command.split()[:2])}, {size:,} {kind}",
                large,
                f"{size // 10:,}: {small}",
                f"{time:.1f} times the CPU, {memory:.2f} times the memory",
            )


def run(_: argparse.Namespace) -> Iterator[Comparison]:
    """Every job, at its full sizes."""
    return compare(list(JOBS))


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument("--only", choices=JOBS, action="append")
    options.add_argument("--shrink", type=int, default=1, help="divide every size by this")
    arguments, rows = options.parse_args(), []
    for row in compare(arguments.only or list(JOBS), arguments.shrink):
        print(*row, sep="; ", file=sys.stderr)
        rows.append(row)
    print(table(("job", "cost", "at a tenth of the size", "growth"), rows))
