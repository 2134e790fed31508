"""Tables of numbers, as spreadsheets and programs really save them."""

import contextlib
import csv
import io
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from zoo.data.tables import MAX_TABLE_BYTES, read_text
from zoo.errors import DataError, InputError

_MISSING = frozenset({"", "na", "n/a", "#n/a", "null", "none", "-", "?"})
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]$|N/A$)")  # but not a spreadsheet's error
_UNIT = re.compile(r"-?|[(\[].*[)\]]|m|cm|mm|px|s|ms|units?", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?\d{1,3}([,. \xa0\u202f'])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")


@dataclass(frozen=True)
class Grid:
    """The rows that hold numbers, and the rows of text above them."""

    header: list[list[str]]
    cells: np.ndarray  # of str
    values: np.ndarray  # NaN where a cell is empty or text
    is_text: np.ndarray
    lines: list[int]
    separator: str

    def numbers(self, columns: Any) -> np.ndarray:
        """Some columns, none of which may hold text."""
        for row, column in np.argwhere(self.is_text[:, columns])[:1]:
            cell = self.cells[row][np.arange(self.values.shape[1])[columns][column]]
            raise InputError(f"line {self.lines[row]}: {cell!r} is not a number")
        return self.values[:, columns]


def _number(cell: str) -> float | None:
    """A cell's value, NaN if it marks a missing one, or None for text."""
    plain = cell.replace("\u2212", "-").lstrip("'")
    with contextlib.suppress(ValueError):
        return float(plain.replace(",", "."))
    if grouped := _GROUPED.fullmatch(plain):
        return float(plain.replace(grouped[1], "").replace(",", "."))
    return math.nan if cell.casefold() in _MISSING else None


def _separator(text: str) -> str:
    lines = [line for line in text[:200_000].splitlines()[:200] if re.search(r"\d", line)]
    usual = (s for s in "\t;|" if 2 * sum(line.count(s) >= 1 for line in lines) > len(lines))
    spaced = 2 * sum(bool(re.search(r"\d +[-+.\d]", line)) and ", " not in line for line in lines) > len(
        lines
    )
    return next(usual, " " if spaced else ",")


def _split(text: str, separator: str) -> list[tuple[int, tuple[str, ...]]]:
    if separator == " ":
        return [(number, tuple(line.split())) for number, line in enumerate(text.splitlines(), 1)]
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return [(reader.line_num, tuple(map(str.strip, cells))) for cells in reader]


def read_grid(file: Path, least: int) -> Grid:
    """The table in a text file. A row of data has at least `least` numbers, or is a gap in such rows."""
    try:
        separator = _separator(text := read_text(file))
        rows = [row for row in _split(text, separator) if any(row[1]) and not _COMMENT.match(row[1][0])]
    except OSError as error:
        raise InputError(f"the file cannot be read ({str(error.strerror).lower()})") from error
    except (DataError, csv.Error) as error:
        raise InputError(f"the file is not a text table of at most {MAX_TABLE_BYTES // 10**6} MB") from error
    rows[:20] = [row for row in rows[:20] if not all(map(_UNIT.fullmatch, row[1]))]
    if not rows:
        raise InputError("the file is empty")
    sizes, flat = np.array([len(cells) for _, cells in rows]), [cell for _, cells in rows for cell in cells]
    starts, meanings = np.cumsum(sizes) - sizes, {cell: _number(cell) for cell in set(flat)}
    parsed = [*map(meanings.get, flat), math.nan]  # the last pads short rows
    values, is_text = np.array(parsed, float), np.array([value is None for value in parsed])
    numbers, texts = (
        np.add.reduceat(flags[:-1].astype(int), starts) for flags in (values == values, is_text)
    )
    if not (full := numbers >= least).any():
        raise InputError("the file holds no rows of numbers")
    width = np.bincount(sizes[full]).argmax()
    first = np.argmax(full & (sizes >= width))
    while first and sizes[first - 1] == width and not texts[first - 1]:
        first -= 1
    # Further text is a repeated header or a note. A row of gaps has at most a name.
    kept = np.flatnonzero((full | ((texts <= 1) & (sizes > 1))) & (np.arange(len(rows)) >= first))
    if len(kept) * width > 4 * len(flat):
        raise InputError("the rows differ in their number of cells")
    for row in kept[sizes[kept] > width]:
        if any(rows[row][1][width:]):
            raise InputError(f"line {rows[row][0]} has more cells than the other rows")
    places = np.where(np.arange(width) < sizes[kept, None], starts[kept, None] + np.arange(width), -1)
    header, lines = [list(cells) for _, cells in rows[:first]], [rows[row][0] for row in kept.tolist()]
    return Grid(
        header, np.array([*flat, ""], object)[places], values[places], is_text[places], lines, separator
    )


def read_array(source: Any) -> np.ndarray:
    """The floats in an array, nested lists, or a `.npy` file."""
    try:
        if isinstance(source, Path):
            if source.stat().st_size > MAX_TABLE_BYTES:
                raise InputError(f"the file is larger than {MAX_TABLE_BYTES // 10**6} MB")
            source = np.load(source, mmap_mode="r")
        array = np.asarray(source)
    except OSError as error:
        raise InputError(f"the file cannot be read ({str(error.strerror).lower()})") from error
    except (ValueError, EOFError) as error:
        raise InputError("it is not a whole array of numbers") from error
    if array.dtype.kind not in "iuf":
        raise InputError(f"an input is a path or an array of numbers; this holds {array.dtype}")
    return array.astype(float)
