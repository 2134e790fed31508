"""Users' shape files. Points keep their order, and new points can be written back in the file's own form."""

import csv
import io
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.recfunctions import repack_fields, structured_to_unstructured

from zoo.data.grids import read_array, read_grid
from zoo.data.tables import MAX_TABLE_BYTES, read_text, simplify
from zoo.errors import DataError, InputError

MAX_POINTS = 1_000_000
_ASF_IMAGE = (640, 480)  # of the IMM photos, whose sides its coordinates are fractions of
_PLY_TYPES = dict(
    zip(
        [
            "char",
            "uchar",
            "short",
            "ushort",
            "int",
            "uint",
            "float",
            "double",
            "int8",
            "uint8",
            "int16",
            "uint16",
            "int32",
            "uint32",
            "float32",
            "float64",
        ],
        ["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"] * 2,
        strict=True,
    )
)
_CUT_OFF = "the file is cut off, or its count of points is wrong"


class ShapeFile(NamedTuple):
    """Points (n, 2 or 3), NaN where missing; and the same file with other points."""

    points: np.ndarray
    render: Callable[[np.ndarray], bytes]


def _in_lines(lines: list[str], rows: Sequence[int], columns: Sequence[int], scale: Any = 1.0) -> ShapeFile:
    """The points in these words of these lines."""
    words, points = [lines[row].split() for row in rows], np.zeros((len(rows), len(columns)))
    for place, row in enumerate(rows):
        try:
            points[place] = [float(words[place][column].replace(",", ".")) for column in columns]
        except (ValueError, IndexError):
            raise InputError(f"line {row + 1} is not a point with {len(columns)} coordinates") from None

    def render(new: np.ndarray) -> bytes:
        changed = list(lines)
        for row, old, point in zip(rows, words, new / scale, strict=True):
            values = dict(zip(columns, point, strict=True))
            changed[row] = " ".join(f"{values[n]:.7g}" if n in values else word for n, word in enumerate(old))
        return "\n".join([*changed, ""]).encode()

    return ShapeFile(points * scale, render)


def _content_rows(lines: list[str]) -> list[int]:
    return [row for row, line in enumerate(lines) if line.strip() and not line.lstrip().startswith("#")]


def _counted(rows: list[int], count: str) -> list[int]:
    if not count.isdigit() or len(rows) < int(count):
        raise InputError(_CUT_OFF)
    return rows[: int(count)]


def _obj(lines: list[str]) -> ShapeFile:
    # Normals would be wrong for other points, and viewers compute their own.
    plain = [re.sub(r"//\S+|(/[-\d]+)/\S+", r"\1", line) if line[:2] == "f " else line for line in lines]
    plain = ["" if line[:3] == "vn " else line for line in plain]
    return _in_lines(
        plain, [row for row, line in enumerate(plain) if line.split(None, 1)[:1] == ["v"]], (1, 2, 3)
    )


def _off(lines: list[str]) -> ShapeFile:
    first, *rows = _content_rows(lines)
    counts = (
        re.sub(r"^\w*?OFF", "", lines[first].strip(), flags=re.IGNORECASE).split()
        or lines[rows.pop(0)].split()
    )
    return _in_lines(lines, _counted(rows, counts[0]), (0, 1, 2))


def _asf(lines: list[str]) -> ShapeFile:
    first, *rows = _content_rows(lines)
    return _in_lines(lines, _counted(rows, lines[first].strip()), (2, 3), np.array(_ASF_IMAGE))


def _pts(lines: list[str]) -> ShapeFile:
    rows = [
        row
        for row in _content_rows(lines)
        if not re.search("[:{}]", lines[row]) and len(lines[row].split()) > 1
    ]
    return _in_lines(lines, rows, range(min(len(lines[rows[0]].split()), 3)))


def _bnd(lines: list[str]) -> ShapeFile:
    return _in_lines(lines, _content_rows(lines), (1, 2, 3))


def _ply(file: Path) -> ShapeFile:
    head, end, body = re.split(rb"(end_header *\r?\n)", file.read_bytes(), maxsplit=1)
    header = (head + end).decode("latin-1")
    element = header.split("\nelement")[1]
    name, count, *words = element.split()
    fields = re.findall(r"property\s+(\w+)\s+(\w+)", element)
    names = [field for _, field in fields]
    if name != "vertex" or "list" in words:
        raise InputError("the PLY file's first element must be its vertices")
    if re.search(r"format\s+ascii", header):
        lines = (header + body.decode("latin-1")).splitlines()
        rows = [row for row in _content_rows(lines) if row >= len(header.splitlines())]
        return _in_lines(lines, _counted(rows, count), [names.index(axis) for axis in "xyz"])
    order = ">" if "binary_big_endian" in header else "<"
    vertices = np.frombuffer(body, [(field, order + _PLY_TYPES[kind]) for kind, field in fields], int(count))

    def render(new: np.ndarray) -> bytes:
        changed = vertices.copy()
        for axis, values in zip("xyz", new.T, strict=True):
            changed[axis] = values
        return head + end + changed.tobytes() + body[vertices.nbytes :]

    return ShapeFile(structured_to_unstructured(repack_fields(vertices[list("xyz")]), float), render)


def _table(file: Path) -> ShapeFile:
    grid = read_grid(file, least=2)
    titles = [simplify(re.sub(r"[(\[].*", "", title)) for title in (grid.header[-1] if grid.header else [])]
    columns = [titles.index(axis) for axis in "xyz" if axis in titles[: grid.values.shape[1]]]
    if len(columns) < 2:  # all but the points' names and numbers
        counts = (np.diff(grid.values, axis=0) == 1).all(axis=0)
        columns = np.flatnonzero(~counts & ~np.isnan(grid.values).all(axis=0)).tolist()

    def render(new: np.ndarray) -> bytes:
        cells, text = grid.cells.copy(), io.StringIO()
        comma = any("," in cell for cell in cells[:, columns].flat)
        cells[:, columns] = np.char.replace(np.char.mod("%.7g", new), ".", "," if comma else ".")
        csv.writer(text, delimiter=grid.separator).writerows([*grid.header, *cells])
        return text.getvalue().encode()

    return ShapeFile(grid.numbers(columns), render)


def _npy(source: Any) -> ShapeFile:
    def render(new: np.ndarray) -> bytes:
        np.save(content := io.BytesIO(), new)
        return content.getvalue()

    return ShapeFile(read_array(source), render)


_BY_LINE = {".obj": _obj, ".off": _off, ".asf": _asf, ".pts": _pts, ".bnd": _bnd}
_BY_FILE: dict[str, Callable[[Path], ShapeFile]] = {
    ".ply": _ply,
    ".csv": _table,
    ".tsv": _table,
    ".npy": _npy,
}
SUFFIXES = frozenset({*_BY_LINE, *_BY_FILE})


def _open(file: Path) -> ShapeFile:
    suffix = file.suffix.lower()
    try:
        if file.is_dir():
            raise InputError("the folder holds no shapes")
        if not 0 < file.stat().st_size <= MAX_TABLE_BYTES:
            raise InputError(f"the file is empty, or larger than {MAX_TABLE_BYTES // 10**6} MB")
        if suffix not in SUFFIXES:
            raise InputError(f"a shape file's name ends in one of {', '.join(sorted(SUFFIXES))}")
        return (
            _BY_FILE[suffix](file) if suffix in _BY_FILE else _BY_LINE[suffix](read_text(file).splitlines())
        )
    except OSError as error:
        raise InputError(f"the file cannot be read ({str(error.strerror).lower()})") from error
    except (DataError, ValueError, LookupError) as error:
        raise InputError(f"the file is cut off, or is not in the {suffix} format") from error


def read_shape(source: Any) -> ShapeFile:
    """The shape in a file or an array."""
    shape = _open(Path(source)) if isinstance(source, str | os.PathLike) else _npy(source)
    size = shape.points.shape
    if len(size) != 2 or size[1] not in (2, 3) or not 0 < size[0] <= MAX_POINTS:
        raise InputError(
            f"a shape is 1 to {MAX_POINTS:,} rows of 2 or 3 coordinates; this has the form {size}"
        )
    return shape
