"""Users' shape files. Points keep their order, and new points can be written back in the file's own form."""

import csv
import io
import os
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from zoo.data.grids import read_array, read_grid
from zoo.data.tables import simplify
from zoo.data.text import MAX_TABLE_BYTES, read_text
from zoo.errors import DataError, InputError
from zoo.tasks.expression.shapes import lines
from zoo.tasks.expression.shapes.lines import ShapeFile
from zoo.tasks.expression.shapes.meshes import Mesh, read_mesh, render_mesh
from zoo.tasks.expression.shapes.ply import read_ply

MAX_POINTS = 2_000_000
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".xyz": " ", ".pts": " "}
_MESHES = (".obj", ".off", ".ply")


def _table(file: Path) -> ShapeFile:
    grid = read_grid(file, least=2)
    titles = [simplify(re.sub(r"[(\[].*", "", title)) for title in (grid.header[-1] if grid.header else [])]
    columns = [titles.index(axis) for axis in "xyz" if axis in titles[: grid.values.shape[1]]]
    if len(columns) < 2 and file.suffix.lower() == ".xyz":  # normals and colours may follow
        columns = list(range(min(grid.values.shape[1], 3)))
    elif len(columns) < 2:  # all but the points' names and numbers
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


def _stl(file: Path) -> ShapeFile:
    """STL lists each triangle's own corners, so it has no order of points to keep. It is written as PLY."""
    if not (mesh := read_mesh(file.read_bytes(), "stl")):
        raise InputError("the file is cut off, or is not in the .stl format")
    return ShapeFile(
        mesh.points[:MAX_POINTS],
        lambda new: render_mesh(mesh._replace(points=new), "ply"),
        lambda: mesh,
        is_soup=True,
    )


_BY_LINE = {
    ".obj": lines.read_obj,
    ".off": lines.read_off,
    ".asf": lines.read_asf,
    ".pts": lines.read_pts,
    ".bnd": lines.read_bnd,
}
_BY_FILE: dict[str, Callable[[Path], ShapeFile]] = {
    ".ply": lambda file: read_ply(file.read_bytes()),
    ".stl": _stl,
    ".csv": _table,
    ".tsv": _table,
    ".xyz": _table,
    ".xlsx": _table,
    ".npy": _npy,
}
SUFFIXES = frozenset({*_BY_LINE, *_BY_FILE})


def is_shape_file(path: Path) -> bool:
    """Whether a file met in a folder is meant as a shape. A workbook there is more likely the labels."""
    return path.suffix.lower() in SUFFIXES - {".xlsx"}


@contextmanager
def _parsing(suffix: str) -> Iterator[None]:
    """Turns whatever a damaged file causes into an InputError."""
    try:
        with np.errstate(all="ignore"):
            yield
    except OSError as error:
        raise InputError(f"the file cannot be read ({str(error.strerror).lower()})") from error
    except (DataError, ValueError, LookupError, OverflowError, struct.error) as error:
        raise InputError(f"the file is cut off, or is not in the {suffix} format") from error


def _open(file: Path) -> ShapeFile:
    with _parsing(suffix := file.suffix.lower()):
        if file.is_dir():
            raise InputError("the folder holds no shapes")
        if not 0 < file.stat().st_size <= MAX_TABLE_BYTES:
            raise InputError(f"the file is empty, or larger than {MAX_TABLE_BYTES // 10**6} MB")
        if suffix not in SUFFIXES:
            raise InputError(f"a shape file's name ends in one of {', '.join(sorted(SUFFIXES))}")
        shape = (
            _BY_FILE[suffix](file) if suffix in _BY_FILE else _BY_LINE[suffix](read_text(file).splitlines())
        )

    def mesh() -> Mesh | None:
        with _parsing(suffix):
            return shape.mesh()

    return shape._replace(mesh=mesh)


def read_shape(source: Any) -> ShapeFile:
    """The shape in a file or an array. Raises InputError, as does its `mesh()` if the faces are damaged."""
    shape = _open(Path(source)) if isinstance(source, str | os.PathLike) else _npy(source)
    size = shape.points.shape
    if len(size) != 2 or size[1] not in (2, 3) or not 0 < size[0] <= MAX_POINTS:
        raise InputError(
            f"a shape is 1 to {MAX_POINTS:,} rows of 2 or 3 coordinates; this has the form {size}"
        )
    return shape


def written_suffix(source: str | Path) -> str:
    """The format in which the answer for a file, or an array, is written."""
    suffix = Path(source).suffix
    return {"": ".npy", ".stl": ".ply", ".xlsx": ".csv"}.get(suffix.lower(), suffix)


def render_new(mesh: Mesh, suffix: str) -> bytes:
    """A file of this mesh, or of its points alone if the format has no faces."""
    suffix, content = suffix.lower(), io.BytesIO()
    if suffix in _MESHES:
        return render_mesh(mesh, suffix[1:])
    if suffix == ".npy":
        np.save(content, mesh.points)
    elif suffix == ".bnd":
        np.savetxt(content, np.c_[np.arange(len(mesh.points)), mesh.points], "%.7g")
    else:
        np.savetxt(content, mesh.points, "%.7g", _SEPARATORS[suffix])
    return content.getvalue()
