"""Users' walks as frames (time, joints, 3): text tables, wide or long, `.npy` files and arrays."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from zoo.data.grids import Grid, read_array, read_grid
from zoo.data.tables import simplify
from zoo.errors import InputError
from zoo.tasks.gait.pipeline import MAX_FRAMES, TOO_LONG
from zoo.tasks.gait.skeletons.joints import JOINTS, UNUSED, V2_JOINTS, joint_number

SUFFIXES = frozenset({".txt", ".csv", ".tsv", ".npy"})
_COUNTS = (len(JOINTS), V2_JOINTS)
_SHAPES = "a walk has 20 joints (Kinect v1) or 25 (v2) a frame, each with x, y and z"


def _axis_and_joint(title: str) -> tuple[int, str] | None:
    """Of a column such as "HipCenter.X (m)", "x_head", "j3_pos_y" or "Z"."""
    plain = re.sub(
        r"position|pos(?!e)|coord(inate)?|camera(space)?", "", simplify(re.sub(r"[(\[].*", "", title))
    )
    for axis, joint in ((plain[-1:], plain[:-1]), (plain[:1], plain[1:])):
        numbered = re.fullmatch(r"(?:joint|j|p|point)?(\d+)", joint)
        if axis in ("x", "y", "z") and (not joint or numbered or joint_number(joint) is not None):
            return "xyz".index(axis), numbered[1] if numbered else joint
    return None


def _assemble(joints: list[str], points: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Frames from rows of one joint each. Joints are all named, or all numbered in SDK order."""
    names = set(joints)
    if all(name.isdigit() for name in names):
        first, last = min(map(int, names)), max(map(int, names))
        if first > 1 or last - first + 1 not in _COUNTS:
            raise InputError(f"{_SHAPES}; these are numbered {first} to {last}")
        places, count = {name: int(name) - first for name in names}, last - first + 1
    else:
        known = {name: joint_number(name) for name in sorted(names)}
        if unknown := [name for name, place in known.items() if place is None]:
            raise InputError(f"{unknown[0]!r} is not the name of a Kinect joint")
        places, count = {name: place for name, place in known.items() if place is not None}, len(JOINTS)
        if absent := [joint for place, joint in enumerate(JOINTS) if place not in places.values()]:
            raise InputError(f"the {absent[0]} joint is missing")
    columns = np.array([places[name] for name in joints])
    used = columns != UNUSED
    if frames.max() >= MAX_FRAMES:
        raise InputError(TOO_LONG)
    if np.bincount((frames * count + columns)[used]).max() > 1:
        raise InputError("a frame has one joint twice; keep one body and one walk in a file")
    walk = np.zeros((frames.max() + 1, count, 3))
    walk[frames[used], columns[used]] = points[used]
    return walk


def _wide(joints: list[str], points: np.ndarray) -> np.ndarray:
    frames = np.repeat(np.arange(len(points)), len(joints))
    return _assemble(joints * len(points), points.reshape(-1, 3), frames)


def _joint_names(cells: np.ndarray) -> list[str]:
    """The cells, with a number such as 3.0 as 3."""
    names = {cell: re.sub(r"[.,]0+$", "", cell) for cell in set(cells)}
    return [names[cell] for cell in cells]


def _long(grid: Grid, column: int, axes: list[int], frame: int | None) -> np.ndarray:
    joints = _joint_names(grid.cells[:, column])
    if frame is not None:
        times = grid.numbers([frame])[:, 0] if not grid.is_text[0, frame] else grid.cells[:, frame]
        return _assemble(joints, grid.numbers(axes), np.unique(times, return_inverse=True)[1])
    met: set[str] = set()
    frames, number = [], 0
    for joint in joints:  # a new frame starts where a joint comes again
        if joint in met:
            met, number = set(), number + 1
        met.add(joint)
        frames.append(number)
    return _assemble(joints, grid.numbers(axes), np.array(frames))


def _titles(grid: Grid) -> list[str]:
    """The columns' titles. Over a row of x, y and z, a row of joints is part of them."""
    titles = (grid.header[-1] if grid.header else [])[: grid.values.shape[1]]
    if len(grid.header) < 2 or [title.casefold() for title in titles].count("x") < 2:
        return titles
    above, joint = [], ""
    for cell in (grid.header[-2] + [""] * len(titles))[: len(titles)]:
        above.append(joint := cell or joint)
    return [f"{joint} {title}" for joint, title in zip(above, titles, strict=True)]


def _joint_columns(grid: Grid) -> list[int]:
    """The columns that hold joints' names, or else their numbers."""
    top = grid.cells[:V2_JOINTS]
    texts = np.flatnonzero(grid.is_text[:V2_JOINTS].any(axis=0)).tolist()
    if named := [c for c in texts if any(joint_number(cell) is not None for cell in top[:, c])]:
        return named
    values = grid.values
    for count in reversed(_COUNTS):
        for start in range(values.shape[1] - 4 * count + 1):
            if (np.diff(values[0, start::4][:count]) == 1).all():
                return list(range(start, start + 4 * count, 4))
    cycling = (c for c in range(values.shape[1] - 3) if len(set(values[:100, c])) in _COUNTS)
    return [c for c in cycling if (values[:100, c] % 1 == 0).all() and np.ptp(values[:100, c]) < V2_JOINTS][
        -1:
    ]


def _from_grid(grid: Grid) -> np.ndarray:
    titles = _titles(grid)
    found: dict[str, dict[int, list[int]]] = {}
    for column, title in enumerate(titles):
        if meaning := _axis_and_joint(title):
            found.setdefault(meaning[1], {}).setdefault(meaning[0], []).append(column)
    if len(found) > 3:
        if odd := [joint for joint, axes in found.items() if [len(c) for c in axes.values()] != [1] * 3]:
            raise InputError(f"the joint {odd[0]!r} needs one column each for x, y and z")
        return _wide(
            list(found), grid.numbers([axes[axis][0] for axes in found.values() for axis in range(3)])
        )

    names = [simplify(title) for title in titles]
    marks = [c for c, name in enumerate(names) if re.fullmatch(r"joint(name|type|id|index)?", name)][:1]
    marks = marks or _joint_columns(grid)
    if marks and marks[-1] + 3 >= grid.values.shape[1] and len(found.get("", ())) < 3:
        raise InputError("each joint's name must be followed by its x, y and z")
    if len(marks) > 1:
        joints = _joint_names(grid.cells[0, marks])
        return _wide(joints, grid.numbers([mark + axis for mark in marks for axis in (1, 2, 3)]))
    titled = [found[""][axis][0] for axis in range(3)] if len(found.get("", ())) == 3 else []
    if marks:
        clocks = (c for c, name in enumerate(names) if re.fullmatch(r"frame(no|number|id|index)?", name))
        return _long(grid, marks[0], titled or [marks[0] + axis for axis in (1, 2, 3)], next(clocks, None))
    if titled and len(found[""][0]) == 1:
        return _from_array(grid.numbers(titled))
    filled = np.flatnonzero(~np.isnan(grid.values).all(axis=0))
    return _from_array(grid.numbers(slice(filled[0], filled[-1] + 1)))


def _roughness(frames: np.ndarray) -> float:
    return (
        float(np.median(np.abs(np.diff(np.nan_to_num(frames[:200]), axis=0)))) if len(frames) > 1 else np.inf
    )


def _from_array(array: np.ndarray) -> np.ndarray:
    """Unnamed joints are in SDK order. Where several layouts fit the shape, the right one moves smoothly."""
    if array.ndim == 3 and array.shape[1] in _COUNTS and array.shape[2] == 3:
        return array
    if array.ndim == 2 and array.shape[1] == 3:
        return min((array[: len(array) // n * n].reshape(-1, n, 3) for n in _COUNTS), key=_roughness)
    for count in _COUNTS if array.ndim == 2 else ():
        for size in (3, 4):  # a fourth value is the joint's tracking state
            if 0 <= (extra := array.shape[1] - size * count) <= 2:  # a frame's number and time
                steady = (np.diff(array[:, -1]) > 0).all() and not (np.diff(array[:, 0]) > 0).all()
                points = array[:, : size * count] if steady else array[:, extra:]
                return points.reshape(-1, count, size)[..., :3]
    raise InputError(f"{_SHAPES}; this has the shape {array.shape}")


def read_walk(source: Any) -> np.ndarray:
    """The frames of a path or an array, as float32, with zeros for what is missing."""
    if isinstance(source, str | os.PathLike):
        if (source := Path(source)).is_dir():
            raise InputError("the folder holds no walks")
        if source.suffix.lower() != ".npy":
            source = _from_grid(read_grid(source, least=3))
    frames = _from_array(read_array(source))
    if len(frames) > MAX_FRAMES:
        raise InputError(TOO_LONG)
    return np.where((np.abs(frames) < 1e12).all(axis=2, keepdims=True), frames, 0).astype(np.float32)
