"""Faces picked out by their boxes: a table of path, person, x0, y0, x1 and y1."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from zoo.data.examples import PATH_COLUMN, PERSON_COLUMN, Example, Region, labelled_rows
from zoo.data.tables import TableRow, read_table
from zoo.errors import DataError, InputError
from zoo.gallery.people import named
from zoo.vision.files import decode_pixels, encode_png, read_file

EDGES = ("x0", "y0", "x1", "y1")
_COLUMNS = {"path": PATH_COLUMN, "person": (*PERSON_COLUMN, "name", "label")} | {e: (e,) for e in EDGES}
_MARGIN = 0.35  # of the box's longer side: enough for the detectors, and too little for a neighbour's face

_decode_last = lru_cache(maxsize=1)(decode_pixels)  # a group photo's rows follow each other


def _edge(row: TableRow, column: str) -> float:
    written = row.cells[column]
    if not re.fullmatch(r"-?\d{1,6}([.,]\d*)?([eE][+-]?0?\d)?", written, re.ASCII):
        raise row.error(f"{column} is a number of pixels; got {written!r}")
    if re.fullmatch(r"[1-9]\d?,\d{3}", written):
        raise row.error(
            f"{column} is {written!r}, whose comma may part thousands or decimals; write it without"
        )
    return float(written.replace(",", "."))


def _box(row: TableRow) -> tuple[float, ...] | None:
    if not any(row.cells[edge] for edge in EDGES):
        return None
    x0, y0, x1, y1 = box = tuple(_edge(row, edge) for edge in EDGES)
    if min(x1 - x0, y1 - y0) <= 1:
        raise row.error("a box runs from its top left, x0 and y0, to its bottom right, x1 and y1, in pixels")
    return box


def people_in_table(table: Path) -> Iterator[Example]:
    """The photos in a table of path and person, each with its face's box if the row has one.

    A row with no person is left out.
    """
    rows = read_table(table, _COLUMNS, required=("path", "person"))
    rows = labelled_rows(rows, "person", "the person is missing", blanks={""})  # Na is a name
    if not rows:
        return
    missing = [edge for edge in EDGES if edge not in rows[0].cells]
    if 0 < len(missing) < len(EDGES):
        raise DataError(f"{table} has no column {missing[0]}. A face's box takes {', '.join(EDGES)}.")
    photos = named(((row.file("path"), row.cells["person"]) for row in rows), rows[0].origin("person"))
    for row, photo in zip(rows, photos, strict=True):
        yield photo if missing else replace(photo, box=_box(row))


def cut_out(region: Region) -> bytes:
    """A PNG of the box and a margin, in which the face that is meant is the dominant one."""
    pixels = _decode_last(read_file(region.path))
    (x0, y0, x1, y1), (height, width) = region.box, pixels.shape[:2]
    if not (0 <= (x0 + x1) / 2 < width and 0 <= (y0 + y1) / 2 < height):
        raise InputError(f"the box lies outside the photo, which is {width} by {height} pixels")
    margin = _MARGIN * max(x1 - x0, y1 - y0)
    left, top = (max(math.floor(edge - margin), 0) for edge in (x0, y0))
    return encode_png(pixels[top : math.ceil(y1 + margin), left : math.ceil(x1 + margin)])
