"""What the network sees of each example, made by the serving graph and kept on disk."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from zoo.data.arrays import stored_zeros
from zoo.errors import DataError
from zoo.inference.batching import Tensors
from zoo.inference.signature import Graph
from zoo.metrics.evaluation import report_failures
from zoo.progress import track
from zoo.store.staging import staged

if TYPE_CHECKING:
    from zoo.model import Model


def prepare(
    model: "Model[Any]", paths: Sequence[Path], folder: Path, graph: Graph
) -> tuple[Tensors, np.ndarray]:
    """The outputs of `graph`, memory-mapped from `folder`, and which rows are usable.

    A finished folder is reused.
    """
    folder.mkdir(exist_ok=True)
    causes_file = folder / "causes.json"
    if not causes_file.exists():
        arrays: dict[str, np.memmap] = {}
        causes = []
        rows = model.rows(paths, model.runner(graph))
        for place, row in enumerate(track(rows, "Preparing", len(paths))):
            causes.append(row if isinstance(row, str) else "")
            for name, value in () if isinstance(row, str) else row.items():
                if name == "status":
                    continue
                if name not in arrays:
                    shape = (len(paths), *value.shape)
                    arrays[name] = stored_zeros(folder / f"{name}.npy", shape, value.dtype)
                arrays[name][place] = value
        if not arrays:
            raise DataError(f"None of the {len(paths):,} examples can be used. {paths[0]}: {causes[0]}.")
        for array in arrays.values():
            array.flush()
        with staged(causes_file) as stage:
            stage.write_text(json.dumps(causes))
    causes = json.loads(causes_file.read_text())
    report_failures(
        [f"Not trained on {path}: {why}." for path, why in zip(paths, causes, strict=True) if why]
    )
    usable = np.array([not cause for cause in causes])
    return {file.stem: np.load(file, mmap_mode="r") for file in folder.glob("*.npy")}, usable
