"""Shape formats with a point on each line: OBJ, OFF, `.asf`, `.pts` and `.bnd`."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from zoo.errors import InputError
from zoo.tasks.expression.shapes.meshes import Mesh, read_mesh

CUT_OFF = "the file is cut off, or its count of points is wrong"
_ASF_IMAGE = (640, 480)  # of the IMM photos, whose sides its coordinates are fractions of


class ShapeFile(NamedTuple):
    """Points (n, 2 or 3), NaN where missing; the same file with other points; and its surface, if any."""

    points: np.ndarray
    render: Callable[[np.ndarray], bytes]
    mesh: Callable[[], Mesh | None] = lambda: None
    is_soup: bool = False  # each triangle has points of its own, so their count overstates the detail


def _numbers(lines: list[str], columns: Sequence[int]) -> np.ndarray:
    plain = [line.replace(",", ".").replace("\u2212", "-") for line in lines]
    return np.loadtxt(plain, usecols=columns, comments=None, ndmin=2)


def _first_bad(lines: list[str], rows: Sequence[int], columns: Sequence[int]) -> int:
    """The first of these rows that is no point, by halving."""
    while len(rows) > 1:
        half = len(rows) // 2
        try:
            _numbers([lines[row] for row in rows[:half]], columns)
            rows = rows[half:]
        except ValueError:
            rows = rows[:half]
    return rows[0]


def in_lines(lines: list[str], rows: Sequence[int], columns: Sequence[int], scale: Any = 1.0) -> ShapeFile:
    """The points in these words of these lines."""
    if not rows:
        raise InputError("the file holds no points")
    try:
        points = _numbers([lines[row] for row in rows], columns)
    except ValueError:
        row = _first_bad(lines, rows, columns)
        raise InputError(f"line {row + 1} is not a point with {len(columns)} coordinates") from None

    def render(new: np.ndarray) -> bytes:
        changed = list(lines)
        for row, point in zip(rows, (new / scale).tolist(), strict=True):
            words = lines[row].split()
            for column, value in zip(columns, point, strict=True):
                words[column] = f"{value:.7g}"
            changed[row] = " ".join(words)
        return "\n".join([*changed, ""]).encode()

    return ShapeFile(points * scale, render)


def content_rows(lines: list[str]) -> list[int]:
    """The rows that are neither empty nor comments."""
    return [row for row, line in enumerate(lines) if line.lstrip()[:1] not in "#"]


def counted(rows: list[int], count: str | int) -> list[int]:
    """As many of the rows as the file says that it has."""
    if not 0 <= int(count) <= len(rows):
        raise InputError(CUT_OFF)
    return rows[: int(count)]


def _surface(lines: list[str], kind: str) -> Mesh | None:
    return read_mesh("\n".join(lines).replace(",", ".").replace("\u2212", "-").encode(), kind)


def read_obj(lines: list[str]) -> ShapeFile:
    """Wavefront's format. Normals are not written back: they would be wrong for other points."""
    rows = [row for row, line in enumerate(lines) if line.lstrip()[:2] in ("v ", "v\t")]
    shape = in_lines(lines, rows, (1, 2, 3))

    def render(new: np.ndarray) -> bytes:
        content = re.sub(rb"(?m)^vn .*", b"", shape.render(new))
        return re.sub(rb"(?m)^f .*", lambda face: re.sub(rb"//\S+|(/[-\d]+)/\S+", rb"\1", face[0]), content)

    def mesh() -> Mesh | None:
        words = (re.sub(r"/\S*|#.*", "", line).split() for line in lines)
        kept = [
            " ".join(line if line[0] == "f" else line[:4]) for line in words if line[:1] in (["v"], ["f"])
        ]
        return _surface(kept, "obj") if len(kept) > len(rows) else None

    return ShapeFile(shape.points, render, mesh)


def read_off(lines: list[str]) -> ShapeFile:
    """Geomview's format."""
    first, *rows = content_rows(lines)
    counts = re.sub(r"(?i)^\w*?OFF", "", lines[first].strip()).split() or lines[rows.pop(0)].split()
    shape = in_lines(lines, counted(rows, counts[0]), (0, 1, 2))

    def mesh() -> Mesh | None:
        if counts[1:2] in ([], ["0"]):
            return None
        return _surface(["OFF", " ".join(counts), *(lines[row] for row in rows)], "off")

    return shape._replace(mesh=mesh)


def read_asf(lines: list[str]) -> ShapeFile:
    """The IMM face database's format."""
    first, *rows = content_rows(lines)
    return in_lines(lines, counted(rows, lines[first]), (2, 3), np.array(_ASF_IMAGE))


def read_pts(lines: list[str]) -> ShapeFile:
    """Landmarks as dlib and iBUG write them, or a laser scanner's rows that start with x, y and z."""
    rows = [row for row in content_rows(lines) if not re.search("[:{}]", lines[row])]
    rows = [row for row in rows if len(lines[row].split()) > 1]
    stated = re.search(r"n_points\s*:\s*(\d+)", " ".join(lines[:20]))
    if stated and int(stated[1]) != len(rows):
        raise InputError(CUT_OFF)
    return in_lines(lines, rows, range(min(len(lines[rows[0]].split()), 3)))


def read_bnd(lines: list[str]) -> ShapeFile:
    """BU-3DFE's landmarks: a vertex number, x, y and z."""
    return in_lines(lines, content_rows(lines), (1, 2, 3))
