"""What the network sees of each example, made by the serving graph and kept on disk."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from zoo.errors import DataError
from zoo.evaluation import report_failures
from zoo.progress import track
from zoo.storage import staged

if TYPE_CHECKING:
    from zoo.model import Model


def prepare(model: "Model[Any]", paths: Sequence[Path], folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The inputs, memory-mapped from `folder`, and which are usable. A finished folder is reused."""
    array, causes_file = folder / "inputs.npy", folder / "causes.json"
    if not causes_file.exists():
        inputs, causes = None, []
        rows = model.rows(paths, model.runner(model.training_graph))
        for place, row in enumerate(track(rows, "Preparing", len(paths))):
            causes.append(row if isinstance(row, str) else "")
            if isinstance(row, str):
                continue
            if inputs is None:
                shape = (len(paths), *row["inputs"].shape)
                inputs = np.lib.format.open_memmap(array, "w+", row["inputs"].dtype, shape)
            inputs[place] = row["inputs"]
        if inputs is None:
            raise DataError(f"None of the {len(paths):,} examples can be used. {paths[0]}: {causes[0]}.")
        inputs.flush()
        with staged(causes_file) as stage:
            stage.write_text(json.dumps(causes))
    causes = json.loads(causes_file.read_text())
    report_failures(
        [f"Not trained on {path}: {cause}." for path, cause in zip(paths, causes, strict=True) if cause]
    )
    return np.load(array, mmap_mode="r"), np.array([not cause for cause in causes])
