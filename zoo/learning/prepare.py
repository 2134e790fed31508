"""What the network sees of each example, made by the serving graph and kept on disk."""

import json
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from zoo import registry
from zoo.data.arrays import scratch_zeros, stored_zeros
from zoo.data.examples import Example, Region, fingerprints
from zoo.errors import DataError
from zoo.inference.batching import Runner, Tensors
from zoo.inference.signature import Graph
from zoo.learning.cache import keyed, source_of
from zoo.metrics.evaluation import report_failures
from zoo.model import Model
from zoo.progress import track
from zoo.store.staging import staged

_SAMPLES = 4  # examples whose outputs stand for the graph in a cache's key


def _key(model: Model[Any], paths: Sequence[Path | Region], run: Runner) -> list[Any]:
    """The files' content, the model, the preprocessing code, and what the graph makes of a few files."""
    task = registry.ARCHITECTURES[model.manifest.architecture].task
    return [
        fingerprints(
            [Example(s.path, None, box=s.box) if isinstance(s, Region) else Example(s, None) for s in paths]
        ),
        model.manifest.identity.checksum,
        source_of("vision", "ops", f"tasks/{task}"),
        [
            row if isinstance(row, str) else [np.asarray(row[name]) for name in sorted(row)]
            for row in model.rows(paths[:: len(paths) // _SAMPLES + 1], run)
        ],
    ]


def _compute(
    model: Model[Any],
    paths: Sequence[Path | Region],
    run: Runner,
    ragged: Collection[str],
    allocate: Callable[[str, tuple[int, ...], DTypeLike], np.ndarray],
) -> tuple[Tensors, list[str]]:
    arrays: Tensors = {}
    causes = []
    for place, row in enumerate(track(model.rows(paths, run), "Preparing", len(paths))):
        causes.append(row if isinstance(row, str) else "")
        for name, value in () if isinstance(row, str) else row.items():
            if isinstance(value, bytes) or name in ragged:
                continue
            if name not in arrays:
                arrays[name] = allocate(name, (len(paths), *value.shape), value.dtype)
            arrays[name][place] = value
    if not arrays:
        raise DataError(f"None of the {len(paths):,} examples can be used. {paths[0]}: {causes[0]}.")
    return arrays, causes


def prepare(
    model: Model[Any],
    paths: Sequence[Path | Region],
    folder: Path | None,
    graph: Graph,
    ragged: Collection[str] = (),
) -> tuple[Tensors, np.ndarray]:
    """The numeric outputs of `graph` but the `ragged` ones, mapped from disk, and which rows are usable.

    They are kept in a folder named after `folder` and all that made them, and found there again. With no
    `folder`, they go when the arrays do.
    """
    run = model.runner(graph)
    if folder is None:
        arrays, causes = _compute(model, paths, run, ragged, lambda _, *form: scratch_zeros(*form))
    else:
        (cache := keyed(folder / "prepared", *_key(model, paths, run))).mkdir(parents=True, exist_ok=True)
        if not (causes_file := cache / "causes.json").exists():
            arrays, causes = _compute(
                model, paths, run, ragged, lambda name, *form: stored_zeros(cache / f"{name}.npy", *form)
            )
            for array in arrays.values():
                array.flush()  # type: ignore[attr-defined]
            with staged(causes_file) as stage:
                stage.write_text(json.dumps(causes))
        arrays = {file.stem: np.load(file, mmap_mode="r") for file in cache.glob("*.npy")}
        causes = json.loads(causes_file.read_text())
    report_failures(
        [f"Not trained on {path}: {why}." for path, why in zip(paths, causes, strict=True) if why]
    )
    return arrays, np.array([not cause for cause in causes])
