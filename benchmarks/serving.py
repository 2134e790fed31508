"""The embedded server's gRPC throughput beside the same model in this process."""

import re
import subprocess
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import psutil

import zoo
from benchmarks.timing import Comparison, medians, zoo_command
from zoo.inference.batching import Runner, Tensors, collate
from zoo.serving.client import connect

CLIENTS = 4


@contextmanager
def serving(repo: str) -> Iterator[tuple[int, list[str]]]:
    """Runs `zoo serve`, and gives its process ID and its REST and gRPC addresses."""
    words = zoo_command("serve", "--repo", repo, "--port", 0, "--rest-port", 0)
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            ready = next(line for line in process.stderr or () if line.startswith("Ready"))
            yield process.pid, re.findall(r"\w+://[\d.]+:\d+", ready)
        finally:
            process.terminate()


def inputs(data: Path, count: int) -> dict[str, list[Any]]:
    """Real inputs for each image model but the ensembles."""
    photos = sorted((data / "lfw").glob("*/*.jpg"))[::100][:count]
    films = sorted((data / "tb").glob("*/images/*"))[::7][:count]
    pairs = list(zip(photos, photos[::-1], strict=True))
    return {
        "age-fast": photos,
        "tb-fast": films,
        "lung-segmenter": films,
        "face-sface": pairs,
        "face-embed": pairs,
        "face-hybrid": pairs,
    }


def _send(runner: Runner, requests: list[Tensors], server: int, costs: list[float]) -> None:
    """Send the requests, and add to `costs` the CPU time that this process and the server spent."""
    processes = psutil.Process(), psutil.Process(server)
    before = sum(sum(each.cpu_times()[:2]) for each in processes)
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(runner, requests))
    costs.append(sum(sum(each.cpu_times()[:2]) for each in processes) - before)


def _compare(name: str, runners: list[Runner], requests: list[Tensors], server: int) -> Comparison:
    costs: list[list[float]] = [[] for _ in runners]
    jobs = (partial(_send, each, requests, server, cost) for each, cost in zip(runners, costs, strict=True))
    served, local = medians(*jobs, repeats=7)
    rates = [f"{1000 * len(requests) / time:.0f} a second" for time in (served, local)]
    by_cpu = median(costs[1][1:]) / median(costs[0][1:])  # which other work on the machine hardly moves
    share = f"{local / served:.0%} of it; {by_cpu:.0%} by CPU time"
    return f"{name} over gRPC", rates[0], f"in process: {rates[1]}", share


def run(arguments: Namespace) -> Iterator[Comparison]:
    """Either way, four threads send one input at a time. The clients share the server's cores."""
    models = {name: zoo.load(name) for name in inputs(arguments.data, 0)}
    with tempfile.TemporaryDirectory() as repo:
        for model in models.values():
            model.export(repo)
        with serving(repo) as (pid, (_, url)):
            for name, sources in inputs(arguments.data, 32).items():
                signature = models[name].signatures()["serving_default"]
                requests = [collate([signature.read(source)]) for source in sources]
                runners: list[Runner] = [
                    connect(url, name, name, signature.name),
                    models[name].run(signature),
                ]
                yield _compare(name, runners, requests, pid)
