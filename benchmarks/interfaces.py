"""Every served signature over REST and gRPC, and every command from a cold start."""

import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import zoo
from benchmarks.serving import inputs, serving
from benchmarks.timing import Comparison, beside, medians, zoo_command
from zoo.inference.batching import Runner, collate
from zoo.serving.client import connect

_MANY = 32


def _signatures(data: Path, repo: str) -> Iterator[Comparison]:
    """The time for each input, in a request of one and in a request of many."""
    models = {name: zoo.load(name) for name in zoo.list_models() if not name.endswith("-ensemble")}
    for model in models.values():
        model.export(repo)
    real = inputs(data, _MANY)
    with serving(repo) as (_, urls):
        for name, model in models.items():
            for key, signature in {each.name: each for each in model.signatures().values()}.items():
                sources: list[Any] = real.get(name, [signature.sample()] * _MANY)
                if len(signature.inputs) == 1 and name.startswith("face"):
                    sources = [first for first, _ in sources]
                runners: list[Runner] = [
                    *(connect(url, name, name, key) for url in urls),
                    model.run(signature),
                ]
                requests = [collate(list(map(signature.read, some))) for some in (sources[:1], sources)]
                one, many = (
                    medians(*(partial(each, request) for each in runners), repeats=repeats)
                    for request, repeats in zip(requests, (15, 2), strict=True)
                )
                rest, grpc, local = (f"{a:.1f}; {b / _MANY:.1f}" for a, b in zip(one, many, strict=True))
                yield (
                    f"{name}, {key}: ms for 1; each of {_MANY}",
                    f"REST: {rest}",
                    f"gRPC: {grpc}",
                    f"in process: {local}",
                )


def _commands(data: Path, scratch: Path) -> Iterator[Comparison]:
    """Small jobs, where the start is most of the time. `scale` has the large ones."""
    for source, count in (("lfw", 20), ("kgbd", 5)):
        (scratch / source).mkdir()
        for person in sorted((data / source).glob("*/"))[:count]:
            (scratch / source / person.name).symlink_to(person.resolve())
    people, walks, repo = scratch / "lfw", scratch / "kgbd", scratch / "repo"
    some = inputs(data, 2)
    jobs: list[tuple[Any, ...]] = [
        ("info", "tb-fast"),
        ("predict", "tb-fast", some["tb-fast"][0]),
        ("predict", "gait-embed", min(walks.glob("*/*"))),
        ("verify", "face-sface", *some["face-sface"][0]),
        ("enroll", "face-sface", people, "--out", scratch / "staff"),
        ("cluster", "face-sface", people, "--out", scratch / "clusters"),
        ("evaluate", "gait-embed", walks),
        ("finetune", "gait-embed", walks, "--out", scratch / "tuned"),
        ("export", "age-fast", "--repo", repo),
        ("export", "face-sface", "--repo", repo),
        ("check", "--repo", repo),
        ("prune", "age-fast", "--repo", repo, "--keep", 1),
    ]
    (bare,) = medians(
        partial(subprocess.run, [sys.executable, "-c", "import tensorflow"], capture_output=True), repeats=3
    )
    for job in jobs:
        start = time.perf_counter()
        subprocess.run(zoo_command(*job), capture_output=True, check=True)
        taken = 1000 * (time.perf_counter() - start)
        yield beside(
            f"zoo {' '.join(job[:2]).removesuffix(' --repo')}, cold", taken, "import tensorflow", bare
        )


def run(arguments: Namespace) -> Iterator[Comparison]:
    """Each command is timed once."""
    with tempfile.TemporaryDirectory() as scratch:
        yield from _signatures(arguments.data, str(Path(scratch, "served")))
        yield from _commands(arguments.data, Path(scratch))
