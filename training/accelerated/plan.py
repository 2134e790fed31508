"""A plan: the files that a run reads, with their labels, their split, and where to look in each."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zoo.store.staging import staged

Plan = dict[str, np.ndarray]  # columns of one length

TEST, VALIDATION, TRAINING = range(3)
PARTS = {"test": TEST, "validation": VALIDATION, "training": TRAINING}


def plan_of(data: Path, paths: Sequence[Path], **columns: Any) -> Plan:
    """A row for each file below `data`. A column may be one value for all."""
    files = np.array([path.relative_to(data).as_posix() for path in paths], str)
    arrays = {name: np.asarray(value) for name, value in columns.items()}
    return {"path": files} | {k: v if v.ndim else np.full(len(files), v) for k, v in arrays.items()}


def joined(plans: Sequence[Plan]) -> Plan:
    """The rows of several plans."""
    return {name: np.concatenate([plan[name] for plan in plans]) for name in plans[0]}


def rows_of(plan: Plan, rows: np.ndarray) -> Plan:
    """Some of a plan's rows."""
    return {name: column[rows] for name, column in plan.items()}


def write_arrays(file: Path, arrays: dict[str, Any]) -> None:
    """Store a plan, or a run's results."""
    with staged(file) as stage, stage.open("wb") as handle:
        np.savez_compressed(handle, **arrays)


def read_arrays(file: Path) -> Plan:
    """What `write_arrays` stored."""
    with np.load(file) as content:
        return dict(content)
