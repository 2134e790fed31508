"""PLY files. trimesh reads neither triangle strips nor binary files that mix triangles and quads."""

import re
import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from zoo.errors import InputError
from zoo.tasks.expression.shapes.lines import CUT_OFF, ShapeFile, content_rows, counted, in_lines
from zoo.tasks.expression.shapes.meshes import Mesh

_CODES = {"char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I"}
_CODES |= {"int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I"}
_CODES |= {"float": "f", "double": "d", "float32": "f", "float64": "d"}
_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}

Take = Callable[[str, int], Sequence[float]]  # the next values of a type


class Element(NamedTuple):
    """`properties` gives each name the code of its type; a list has that of its length first."""

    name: str
    size: int
    properties: dict[str, str]


def _header(text: str) -> tuple[str, list[Element]]:
    """The byte order, "" for text, and the elements."""
    elements: list[Element] = []
    for keyword, *words in filter(None, map(str.split, text.splitlines())):
        if keyword == "element":
            elements.append(Element(words[0], int(words[1]), {}))
        elif keyword == "property":
            elements[-1].properties[words[-1]] = "".join(
                _CODES[kind] for kind in words[:-1] if kind != "list"
            )
    return _ORDERS[re.findall(r"(?m)^format\s+(\w+)", text)[0]], elements


def _from_bytes(body: bytes, order: str, place: int) -> Take:
    def take(code: str, count: int) -> Sequence[float]:
        nonlocal place
        values = struct.unpack_from(form := f"{order}{count}{code}", body, place)
        place += struct.calcsize(form)
        return values

    return take


def _from_words(words: list[str]) -> Take:
    place = 0

    def take(_: str, count: int) -> Sequence[float]:
        nonlocal place
        if not place <= (place := place + count) <= len(words):
            raise InputError(CUT_OFF)
        return [float(word) for word in words[place - count : place]]

    return take


def _strip_triangles(strips: np.ndarray) -> np.ndarray:
    """Each three points in a row are a triangle, and -1 starts a new strip."""
    triangles = np.stack([strips[:-2], strips[1:-1], strips[2:]], 1)
    return triangles[(triangles != -1).all(axis=1)]


def _triangles(elements: list[Element], take: Take) -> np.ndarray:
    """The triangles of the first element of faces or strips. Their winding is not kept."""
    for element in elements:
        polygons = []
        for _ in range(element.size if element.properties else 0):
            for name, codes in element.properties.items():
                values = take(codes[-1], int(take(codes[0], 1)[0]) if codes[1:] else 1)
                if name in ("vertex_indices", "vertex_index"):
                    polygons.append(values)
        if element.name == "tristrips" and polygons:
            return _strip_triangles(np.array([row for strip in polygons for row in (*strip, -1)], np.int64))
        if element.name == "face" and polygons:
            fans = [(face[0], *face[n : n + 2]) for face in polygons for n in range(1, len(face) - 1)]
            return np.array(fans, np.int64)
    return np.zeros((0, 3), np.int64)


def read_ply(content: bytes) -> ShapeFile:
    """The shape in a text or binary PLY file. Other properties and elements are written back unchanged."""
    head, end, body = re.split(rb"(end_header[ \t]*\r?\n)", content, maxsplit=1)
    header = (head + end).decode("latin-1")
    order, (vertices, *others) = _header(header)
    if vertices.name != "vertex" or any(len(codes) != 1 for codes in vertices.properties.values()):
        raise InputError("the PLY file's first element must be its vertices")
    if not order:
        lines, first = (header + body.decode("latin-1")).splitlines(), len(header.splitlines())
        rows = counted([row for row in content_rows(lines) if row >= first], vertices.size)
        shape = in_lines(lines, rows, [list(vertices.properties).index(axis) for axis in "xyz"])

        def text_mesh() -> Mesh | None:
            take = _from_words(" ".join(lines[rows[-1] + 1 :]).split())
            return Mesh(shape.points, _triangles(others, take)).checked()

        return shape._replace(mesh=text_mesh)

    record = np.dtype([(name, order + code) for name, code in vertices.properties.items()])
    if not 0 <= vertices.size * record.itemsize <= len(body):
        raise InputError(CUT_OFF)
    records = np.frombuffer(body, record, vertices.size)
    points = np.stack([records[axis] for axis in "xyz"], 1).astype(float)

    def render(new: np.ndarray) -> bytes:
        changed = records.copy()
        for axis, values in zip("xyz", new.T, strict=True):
            changed[axis] = values
        return head + end + changed.tobytes() + body[records.nbytes :]

    def mesh() -> Mesh | None:
        return Mesh(points, _triangles(others, _from_bytes(body, order, records.nbytes))).checked()

    return ShapeFile(points, render, mesh)
