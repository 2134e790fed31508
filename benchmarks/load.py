"""The embedded server under mixed load, with malformed requests and version swaps."""

import shutil
import tempfile
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import zoo
from benchmarks.serving import inputs, serving
from benchmarks.timing import Comparison, growth, megabytes
from zoo.errors import BatchError
from zoo.inference.batching import Tensors, collate
from zoo.serving.client import connect
from zoo.tasks.gait.skeletons.simulate import simulated_walk

REQUESTS, CLIENTS, WARM_UP = 10_000, 16, 2000
SWAPS = {3000: "age-fast", 5000: "tb-fast", 7000: "face-embed"}


def _spoilt(feeds: Tensors, way: int) -> Tensors:
    """A request under a wrong name, of a wrong shape, or with its values cut short."""
    if way == 0:
        return {f"{name}x": values for name, values in feeds.items()}
    if way == 1:
        return {name: values[None] for name, values in feeds.items()}
    return {
        name: np.array([values[0][: len(values[0]) // 20]], values.dtype) for name, values in feeds.items()
    }


def _same(got: Tensors, wanted: Tensors) -> bool:
    return all(
        got[key].shape == value.shape
        and (
            np.allclose(got[key], value, atol=1e-2) if value.dtype.kind == "f" else np.all(got[key] == value)
        )
        for key, value in wanted.items()
    )


def run(arguments: Namespace) -> Iterator[Comparison]:
    """Four models, over REST and gRPC. Each answer is compared with the local one for its own input."""
    sources: dict[str, list[Any]] = {
        name: each for name, each in inputs(arguments.data, 50).items() if name in SWAPS.values()
    }
    sources["gait-embed"] = [simulated_walk(person, 0) for person in range(50)]
    cases = []
    with tempfile.TemporaryDirectory() as repo:
        for name, each in sources.items():
            model = zoo.load(name)
            signature = model.signatures()["serving_default"]
            requests = [collate([signature.read(source)]) for source in each]
            cases += [(name, feeds, model.run(signature)(feeds)) for feeds in requests]
            model.export(repo)
        with serving(repo) as (pid, urls), ThreadPoolExecutor(CLIENTS) as pool:
            runners = {
                name: [connect(url, name, name, "serving_default") for url in urls] for name in sources
            }

            def request(number: int) -> str:
                rng = np.random.default_rng(number)
                name, feeds, wanted = cases[rng.integers(len(cases))]
                send, malformed = runners[name][rng.integers(2)], number % 10 == 9
                try:
                    got = send(_spoilt(feeds, number % 3) if malformed else feeds)
                except zoo.ZooError as error:
                    return "refused" if malformed and isinstance(error, BatchError) else "failed"
                if malformed:
                    return "failed" if got["status"][0] == b"ok" else "refused"
                return "right" if _same(got, wanted) else "wrong"

            outcomes: Counter[str] = Counter()
            for number, outcome in enumerate(pool.map(request, range(REQUESTS))):
                outcomes[outcome] += 1
                if number == WARM_UP:
                    warm = megabytes(pid)
                if name := SWAPS.get(number, ""):
                    shutil.copytree(Path(repo, name, "1"), Path(repo, name, "new"))
                    Path(repo, name, "new").rename(Path(repo, name, "2"))
            end = megabytes(pid)
            for name in SWAPS.values():  # raises unless the new version is served
                connect(urls[0], f"{name}/versions/2", name, "serving_default")(
                    next(c[1] for c in cases if c[0] == name)
                )
    counts = ", ".join(f"{outcomes[kind]:,} {kind}" for kind in ("right", "refused", "wrong", "failed"))
    yield f"{REQUESTS:,} requests from {CLIENTS} clients, a tenth malformed, three swaps", counts, "", ""
    yield growth("the server's memory at their end", end, f"after {WARM_UP:,}", warm)
