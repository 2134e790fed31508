"""The command: how soon it answers, and a folder beside a loop over its photos."""

import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator
from functools import partial

import zoo
from benchmarks.timing import Comparison, beside, growth, medians, megabytes, zoo_command


def run(arguments: Namespace) -> Iterator[Comparison]:
    """A cold run is a new process."""
    lfw = arguments.data / "lfw"
    photos = sorted(lfw.glob("*/*.jpg"))
    jobs = (
        zoo_command("list"),
        zoo_command("predict", "age-fast", photos[0]),
        [sys.executable, "-c", "import tensorflow"],
    )
    listing, cold, bare = medians(
        *(partial(subprocess.run, job, capture_output=True) for job in jobs), repeats=7
    )
    yield beside("zoo list", listing, "import tensorflow", bare)
    yield beside("zoo predict age-fast, one photo, cold", cold, "import tensorflow", bare)

    model, some = zoo.load("age-fast"), photos[::50]
    together, loop = medians(lambda: model.predict(some), lambda: list(map(model.predict, some)), repeats=3)
    yield beside("age-fast, a photo of a folder", together / len(some), "in a loop", loop / len(some))

    with subprocess.Popen(
        zoo_command("predict", "age-fast", lfw, "--json"), stdout=subprocess.PIPE
    ) as process:
        lines = zip(range(10_000), process.stdout or (), strict=False)
        memory = [megabytes(process.pid) for count, _ in lines if count % 1000 == 999]
        process.kill()
    yield growth(f"zoo predict, memory after {len(memory)},000 photos", memory[-1], "after 1,000", memory[0])
