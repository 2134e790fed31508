"""Tables of numbers, as spreadsheets and programs really save them."""

import csv
import io
import math
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from zoo.errors import DataError, InputError
from zoo.tables import MAX_TABLE_BYTES, read_text

_MISSING = frozenset({"", "na", "n/a", "#n/a", "null", "none", "-", "?"})
_GROUPED = re.compile(r"[-+]?\d{1,3}([,. \xa0\u202f'])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")


@dataclass(frozen=True)
class Grid:
    """The rows that hold numbers, and the rows of text above them."""

    header: list[list[str]]
    cells: list[list[str]]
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
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        plain = cell.replace("\u2212", "-").lstrip("'")
    if grouped := _GROUPED.fullmatch(plain):
        plain = plain.replace(grouped[1], "")
    if plain != cell:
        return _number(plain)
    return math.nan if cell.casefold() in _MISSING else None


def _separator(text: str) -> str:
    lines = [line for line in text[:200_000].splitlines()[:200] if re.search(r"\d", line)]
    usual = (s for s in "\t;|" if 2 * sum(line.count(s) >= 1 for line in lines) > len(lines))
    spaced = 2 * sum(bool(re.search(r"\d +[-+.\d]", line)) and ", " not in line for line in lines) > len(
        lines
    )
    return next(usual, " " if spaced else ",")


def _split(text: str, separator: str) -> list[tuple[int, list[str]]]:
    if separator == " ":
        return [(number, line.split()) for number, line in enumerate(text.splitlines(), 1)]
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]


def read_grid(file: Path, least: int) -> Grid:
    """The table in a text file. A row of data has at least `least` numbers, or is a gap in such rows."""
    try:
        separator = _separator(text := read_text(file))
        rows = [row for row in _split(text, separator) if any(row[1]) and row[1][0][:1] != "#"]
    except OSError as error:
        raise InputError(f"the file cannot be read ({str(error.strerror).lower()})") from error
    except (DataError, csv.Error) as error:
        raise InputError(f"the file is not a text table of at most {MAX_TABLE_BYTES // 10**6} MB") from error
    parsed = [[_number(cell) for cell in cells] for _, cells in rows]
    full = [n for n, values in enumerate(parsed) if sum(v is not None and v == v for v in values) >= least]
    if not full:
        raise InputError("the file holds no rows of numbers" if rows else "the file is empty")
    width = Counter(len(parsed[n]) for n in full).most_common(1)[0][0]
    first = next(n for n in full if len(parsed[n]) >= width)
    while first and len(parsed[first - 1]) == width and None not in parsed[first - 1]:
        first -= 1
    # Further text is a repeated header or a note. A row of gaps has at most a name.
    gaps = [n for n, values in enumerate(parsed) if values.count(None) <= 1 < len(values)]
    kept = sorted(n for n in {*full, *gaps} if n >= first)
    for n in kept:
        if any(rows[n][1][width:]):
            raise InputError(f"line {rows[n][0]} has more cells than the other rows")
    cells = [(rows[n][1] + [""] * width)[:width] for n in kept]
    values = np.array([(parsed[n] + [math.nan] * width)[:width] for n in kept], object)
    is_text = np.equal(values, np.array(None))
    header = [cells for _, cells in rows[:first]]
    numbers = np.where(is_text, math.nan, values).astype(float)
    return Grid(header, cells, numbers, is_text, [rows[n][0] for n in kept], separator)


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
