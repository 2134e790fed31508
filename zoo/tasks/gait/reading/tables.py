"""The walk in a table: wide, with a row a frame, or long, with a row a joint."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from zoo.data.grids import Grid
from zoo.errors import InputError
from zoo.tasks.gait.reading import titles
from zoo.tasks.gait.reading.arrays import unnamed_joints
from zoo.tasks.gait.reading.clock import titled_clock, untitled_clock
from zoo.tasks.gait.skeletons.joints import CORE, JOINTS, OTHER, joint_name
from zoo.tasks.gait.skeletons.layouts import ABSENT, IN_2D, KNOWN_COUNTS, LAYOUTS, sources, to_skeleton
from zoo.tasks.gait.skeletons.rates import MAX_FRAMES, TOO_LONG

ONE_BODY = "keep one body in a file"
_MOST_JOINTS = 600  # a pose estimator's body, face and hands


def _listed(names: Sequence[str]) -> str:
    shown = [repr(name[:40]) for name in names[:6]] + ["others"] * (len(names) > 6)
    return " and ".join([", ".join(shown[:-1]), shown[-1]] if len(shown) > 1 else shown)


def _several(bodies: Sequence[str]) -> InputError:
    return InputError(f"the file holds {len(bodies)} bodies, {_listed(bodies)}; {ONE_BODY}")


def _holds_data(points: np.ndarray) -> np.ndarray:
    """Which rows have a value other than zero."""
    return (np.abs(points) > 0).any(axis=1)


def _arranged(written: Sequence[str], frames: np.ndarray) -> np.ndarray:
    """Named joints as the zoo's skeleton, and numbered ones in their layout's order."""
    labels = [label for label in written if label]
    if labels and all(re.fullmatch(r"[0-9]{1,9}", label) for label in labels):
        numbers = [int(label) for label in labels]
        first, last = min(numbers), max(numbers)
        if first > 1 or last - first + 1 not in LAYOUTS:
            raise InputError(f"{KNOWN_COUNTS}; these are numbered {first} to {last}")
        walk = np.zeros((len(frames), last - first + 1, 3))
        walk[:, np.subtract(numbers, first)] = frames[:, [bool(label) for label in written]]
        return walk
    names = [joint_name(label) for label in written]
    for name, count in Counter(names).items():
        if count > 1 and name in JOINTS and JOINTS.index(name) in CORE:
            twins = [label for label in written if joint_name(label) == name]
            raise InputError(f"the {name} is there {count} times, as {_listed(twins)}; {ONE_BODY}")
    places = sources(names)
    if absent := [JOINTS[joint] for joint in CORE if places[joint, 0] == ABSENT]:
        unknown = [label for label in labels if not joint_name(label)]
        hint = f", and {unknown[0][:40]!r} is not the name of a joint" if unknown else ""
        raise InputError(f"the {absent[0]} joint is missing{hint}")
    return to_skeleton(frames, places)


def _one_spelling(codes: np.ndarray, written: list[str]) -> tuple[np.ndarray, list[str]]:
    """Rows' codes and their labels, with "Head" and "HEAD." as one."""
    keys = [titles.plain(label) if joint_name(label) else label for label in written]
    distinct = list(dict.fromkeys(keys))
    if len(distinct) == len(written):
        return codes, written
    return np.array([distinct.index(key) for key in keys])[codes], [
        written[keys.index(key)] for key in distinct
    ]


def _frames_by_repeats(joints: np.ndarray, count: int) -> np.ndarray:
    """Each row's frame, where a new frame starts as a joint comes again."""
    frames, place = np.divmod(np.arange(len(joints)), count)
    if np.array_equal(joints, place):
        return frames
    met: set[int] = set()
    number = 0
    for row, joint in enumerate(joints.tolist()):
        if joint in met:
            met, number = set(), number + 1
        met.add(joint)
        frames[row] = number
    return frames


@dataclass(frozen=True)
class Found:
    """A table's frames, the row at which each starts, and the columns that hold no joint."""

    frames: np.ndarray
    rows: np.ndarray
    spare: list[int]


@dataclass(frozen=True)
class Table:
    """A grid of numbers that holds a walk."""

    grid: Grid

    @cached_property
    def headings(self) -> list[str]:
        """The columns' titles, if they have any."""
        return titles.column_titles(self.grid.header, self.grid.values.shape[1])

    def titled(self, pattern: re.Pattern[str]) -> list[int]:
        """The columns whose titles match."""
        return [
            column for column, title in enumerate(self.headings) if pattern.fullmatch(titles.plain(title))
        ]

    def seconds(self, found: Found) -> np.ndarray | None:
        """When each frame was taken, if the table says."""
        if columns := self.titled(titles.TIME):
            return titled_clock(self.grid, columns, found.rows)
        untitled = [column for column in found.spare if column >= len(self.headings)]
        return untitled_clock(self.grid.values[:, untitled][found.rows])

    def walk(self) -> Found:
        """The frames, in whichever form the table has."""
        meanings = titles.coordinates(self.headings)
        if len({meaning.joint for meaning in meanings.values()}) > 3:
            return self._by_titles({c: meaning for c, meaning in meanings.items() if meaning.joint})
        bare = [[c for c in meanings if meanings[c][:2] == (axis, "")] for axis in range(3)]
        if bare[0] and bare[1] and not bare[2]:
            raise InputError(IN_2D)
        titled = [columns[0] for columns in bare] if all(bare) else []
        if marks := self.titled(titles.JOINT)[:1] or self._joint_columns():
            self._require_apart(marks)
            if marks[-1] + 3 >= self.grid.values.shape[1] and (len(marks) > 1 or not titled):
                raise InputError("each joint's name must be followed by its x, y and z")
            if len(marks) > 1:
                top = self.grid.row(0)
                written = [re.sub(r"[.,]0+$", "", top[mark]) for mark in marks]
                return self._wide(written, [mark + axis for mark in marks for axis in (1, 2, 3)])
            return self._long(marks[0], titled or [marks[0] + axis for axis in (1, 2, 3)])
        if len(bare[0]) == len(bare[2]) == len(bare[1]) in (1, *LAYOUTS):
            return self._unnamed(np.transpose(bare).ravel())
        filled = np.flatnonzero(~np.isnan(self.grid.values).all(axis=0))
        return self._unnamed(np.arange(filled[0], filled[-1] + 1))

    def _besides(self, used: Sequence[int]) -> list[int]:
        return sorted(set(range(self.grid.values.shape[1])) - set(used))

    def _require_apart(self, marks: list[int]) -> None:
        """Raise where a joint's name has run into the number beside it."""
        for mark in marks:
            codes, cells = self.grid.labels(mark)
            for code, cell in enumerate(cells):
                if re.search(r"\d[.,]\d", cell) and joint_name(cell):
                    line = self.grid.lines[np.argmax(codes == code)]
                    raise InputError(
                        f"line {line}: {cell[:80]!r} is not a number; a separator may be missing"
                    )

    def _one_body(self, points: np.ndarray) -> np.ndarray:
        """The rows of the one body that has data. A recorder may write empty rows for the others."""
        for column in self.titled(titles.BODY)[:1]:
            codes, rows = self.grid.labels(column)[0], np.flatnonzero(_holds_data(points))
            bodies, firsts = np.unique(codes[rows], return_index=True)
            if len(bodies) > 1:
                raise _several([self.grid.row(row)[column] for row in rows[firsts]])
            if len(bodies):
                return np.flatnonzero(codes == bodies[0])
        return np.arange(len(points))

    def _joint_columns(self) -> list[int]:
        """The columns that hold joints' names, or else their numbers."""
        values, texts = self.grid.values, np.flatnonzero(self.grid.is_text[: max(LAYOUTS)].any(axis=0))
        if named := [
            c for c in texts.tolist() if any(map(joint_name, self.grid.labels(c)[1][: max(LAYOUTS)]))
        ]:
            return named
        for count in sorted(LAYOUTS, reverse=True):
            starts = np.arange(values.shape[1] - 4 * count + 1)
            counting = (np.diff(values[0, starts[:, None] + 4 * np.arange(count)]) == 1).all(axis=1)
            if counting.any():
                return (counting.argmax() + 4 * np.arange(count)).tolist()
        top = values[:100, :-3]
        whole = np.flatnonzero((top == np.round(top)).all(axis=0) & (np.abs(top) <= max(LAYOUTS)).all(axis=0))
        return [column for column in whole.tolist() if len(set(top[:, column])) in LAYOUTS][-1:]

    def _by_titles(self, meanings: dict[int, titles.Coordinate]) -> Found:
        bodies = dict.fromkeys(meaning.body for meaning in meanings.values())
        if len(bodies) > 1:
            owned = {body: [c for c in meanings if meanings[c].body == body] for body in bodies}
            present = [body for body in bodies if _holds_data(self.grid.values[:, owned[body]]).any()]
            if len(present) > 1:
                raise _several(present)
            meanings = {column: meanings[column] for column in owned[[*present, *bodies][0]]}
        if all(meaning.axis < 2 for meaning in meanings.values()):
            raise InputError(IN_2D)
        joints: dict[str, list[list[int]]] = {}
        for column, meaning in meanings.items():
            if joint_name(meaning.joint) != OTHER:
                joints.setdefault(meaning.joint, [[], [], []])[meaning.axis].append(column)
        if odd := [joint for joint, axes in joints.items() if [len(axis) for axis in axes] != [1, 1, 1]]:
            raise InputError(f"the joint {odd[0]!r} needs one column each for x, y and z")
        return self._wide(list(joints), [axis[0] for axes in joints.values() for axis in axes])

    def _wide(self, written: list[str], columns: list[int]) -> Found:
        rows = self._one_body(points := self.grid.numbers(columns))
        frames = points[rows].reshape(len(rows), len(written), 3)
        return Found(_arranged(written, frames), rows, self._besides(columns))

    def _unnamed(self, columns: np.ndarray) -> Found:
        points = self.grid.numbers(columns)
        frames, spare = unnamed_joints(points)
        if len(frames) < len(points):  # a row a joint
            return Found(frames, np.arange(len(frames)) * frames.shape[1], self._besides(columns.tolist()))
        rows = self._one_body(np.delete(points, spare, axis=1))
        return Found(frames[rows], rows, columns[spare].tolist())

    def _long(self, mark: int, axes: list[int]) -> Found:
        points, (joints, written) = self.grid.numbers(axes), self.grid.labels(mark)
        rows = self._one_body(points)
        if len(rows) < len(points):
            points, joints = points[rows], joints[rows]
        if len(written) > _MOST_JOINTS:
            raise InputError(f"column {mark + 1} names {len(written):,} different joints")
        joints, written = _one_spelling(joints, written)
        if counters := self.titled(titles.FRAME):
            numbered = not self.grid.is_text[0, counters[0]]
            keys = self.grid.numbers(counters[:1])[:, 0] if numbered else self.grid.labels(counters[0])[0]
            frames = np.unique(keys[rows], return_inverse=True)[1]
        else:
            frames = _frames_by_repeats(joints, len(written))
        length = frames.max() + 1
        if length > MAX_FRAMES:
            raise InputError(TOO_LONG)
        if length * len(written) > 40 * len(rows):
            raise InputError("most frames lack most of their joints")
        cells = frames * len(written) + joints
        if counters and len(repeats := np.setdiff1d(np.arange(len(rows)), np.unique(cells, True)[1])):
            line = self.grid.lines[rows[repeats[0]]]
            raise InputError(f"line {line}: a frame has one joint twice; {ONE_BODY}")
        walk, starts = np.zeros((length * len(written), 3)), np.zeros(length, int)
        walk[cells], starts[frames[::-1]] = points, rows[::-1]
        return Found(_arranged(written, walk.reshape(length, -1, 3)), starts, self._besides([mark, *axes]))
