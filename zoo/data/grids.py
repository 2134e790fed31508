"""Tables of numbers, as spreadsheets and programs really save them.

The first lines are looked at one by one, for the separator and the header. pandas reads the rest at once.
"""

import contextlib
import csv
import io
import itertools
import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from zoo.data.text import MAX_TABLE_BYTES, UnreadableError, table_texts
from zoo.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_SAMPLE_LINES, _SAMPLE_CELLS, _DATA_WITHIN, _MOST_COLUMNS = 60, 200, 10_000, 2**14
_MISSING = frozenset({"", "na", "n/a", "#n/a", "null", "none", "-", "\u2013", "\u2014", "?"})
_GAPS = ["", "nan", "NaN", "NA"]  # the usual ones, which pandas can pass over at full speed
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]$|N/A$)")  # but not a spreadsheet's error
_WORDS = re.compile(r"(?a)(?![iInN])[a-zA-Z]")  # how text starts that is neither "inf" nor "nan"
_UNIT = re.compile(r"-?|[(\[].*[)\]]|m|cm|mm|px|s|ms|units?", re.IGNORECASE)
# A row with these is data, to be refused by its line, and no note to pass over: (1.5), 1.5-, 12%, #DIV/0!
_SPOILT = re.compile(r"\(?[-+]?[\d.,]+(e[-+]?\d+)?[-)%]|#[A-Z/0]+[!?]")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,. \xa0\u202f'\u2019])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
# Numbers in which the mark cannot be one that groups thousands.
_DECIMALS = {
    mark: re.compile(rf"(?m)^[-+]?(0{m}\d+|[\d{other}]{{4,}}{m}\d+|\d+{m}(\d\d?|\d{{4,}}))([eE][-+]?\d+)?$")
    for mark, m, other in ((".", r"\.", ","), (",", ",", "."))
}

Labels = tuple[np.ndarray, list[str]]


@dataclass(frozen=True)
class Grid:
    """The rows that hold numbers, and the rows of text above them."""

    header: list[list[str]]
    values: np.ndarray  # (rows, columns), NaN where a cell is empty or text
    is_text: np.ndarray
    lines: np.ndarray  # each row's line number in the file
    separator: str
    _text: str
    _labels: dict[int, Labels]  # of the columns that hold more than plain numbers

    @cached_property
    def _text_lines(self) -> list[str]:
        return self._text.split("\n")

    def _padded(self, line: str) -> list[str]:
        width = self.values.shape[1]
        return (_split(line, self.separator) + [""] * width)[:width]

    def row(self, row: int) -> list[str]:
        """One row's cells as written."""
        line = int(self.lines[row])
        return self._padded(self._text.split("\n", line)[line - 1])

    @cached_property
    def cells(self) -> np.ndarray:
        """Every cell as written. It is slow: `labels` and `row` serve most needs."""
        return np.array([self._padded(self._text_lines[line - 1]) for line in self.lines], object)

    def labels(self, column: int) -> Labels:
        """A code for each row, and the column's distinct cells in the order met. 3.0 is spelt "3"."""
        import pandas as pd

        if column in self._labels:
            return self._labels[column]
        codes, numbers = pd.factorize(self.values[:, column], use_na_sentinel=False)
        return codes, [
            "" if math.isnan(number) else repr(number).removesuffix(".0") for number in numbers.tolist()
        ]

    def numbers(self, columns: Any) -> np.ndarray:
        """Some columns, none of which may hold text."""
        if (is_text := self.is_text[:, columns]).any():
            row, column = np.argwhere(is_text)[0]
            cell = self.row(row)[np.arange(self.values.shape[1])[columns][column]]
            raise InputError(f"line {self.lines[row]}: {cell[:80]!r} is not a number")
        return self.values[:, columns]


def _number(cell: str, decimal: str = "") -> float | None:
    """A cell's value, NaN if it marks a missing one, or None for text. `decimal` is the file's mark."""
    if cell.casefold() in _MISSING:
        return math.nan
    if _WORDS.match(cell):
        return None
    plain = unicodedata.normalize("NFKC", cell).replace("\u2212", "-").replace("\u2013", "-").lstrip("'")
    grouped = _GROUPED.fullmatch(plain)
    if grouped and (grouped[2] or grouped[3] or grouped[1] not in (decimal or ".,")):
        return float(plain.replace(grouped[1], "").replace(",", "."))
    if "_" not in plain:  # which Python would take for a mark between thousands
        with contextlib.suppress(ValueError):
            return float(plain.replace(",", "."))
    return None


def _lines(text: str, start: int = 0) -> Iterator[str]:
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        yield text[start:end]
        start = end


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [cell.strip('"') for cell in line.split()]
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    cells = next(csv.reader([line.replace("\r", "")], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _is_void(cells: list[str]) -> bool:
    return not any(cells) or bool(_COMMENT.match(cells[0]))


def _layout(text: str, separator: str | None) -> tuple[str, int]:
    """The separator and the number of cells in a row, by the last of the first lines that have a digit."""
    lines = (line for line in itertools.islice(_lines(text), _DATA_WITHIN) if not line.startswith("#"))
    sample = list(itertools.islice(filter(re.compile(r"\d").search, lines), _SAMPLE_LINES))[-21:]
    if not sample:
        raise InputError("the file holds no rows of numbers" if text.strip() else "the file is empty")
    usual = (mark for mark in "\t;|" if 2 * sum(mark in line for line in sample) > len(sample))
    if not (separator := separator or next(usual, None)):
        starts = (line[:200] for line in sample if " " in line)
        spaced = sum(bool(re.search(r"\d +[-+.\d\u2212]", line)) and not _has_commas(line) for line in starts)
        separator = " " if 2 * spaced > len(sample) else ","
    plain = separator != " " and not any('"' in line for line in sample)
    sizes = Counter(line.count(separator) + 1 if plain else len(_split(line, separator)) for line in sample)
    return separator, max(sizes, key=lambda size: (sizes[size], size))


def _has_commas(line: str) -> bool:
    """Whether commas part a line's cells: a decimal comma has digits on both sides, and one to a number."""
    return bool(re.search(r", |\D,|,\D|\d,\d+,\d|\.\d+,\d", line))


def _is_numbering(cells: list[str]) -> bool:
    """Whether a row is 0, 1, 2, ...: what pandas writes above columns that have no names."""
    numbers = cells[1:] if not cells[0] else cells if len(cells) > 4 else []
    return bool(numbers) and numbers == [str(number) for number in range(len(numbers))]


def _is_data(cells: list[str], least: int) -> bool:
    values = ((cell, _number(cell)) for cell in cells)
    numbers = (c for c, value in values if (_SPOILT.fullmatch(c) if value is None else not math.isnan(value)))
    return len(list(itertools.islice(numbers, least))) == least


def _head(text: str, separator: str, width: int, least: int) -> tuple[list[list[str]], int, int]:
    """The rows above the data, and the line index and the offset at which the data start."""
    above: list[tuple[list[str], int, int]] = []
    offset = 0
    for index, line in enumerate(itertools.islice(_lines(text), _DATA_WITHIN)):
        cells, start = _split(line, separator), offset
        offset += len(line)
        if _is_void(cells) or _is_numbering(cells):
            continue
        if len(cells) >= width and _is_data(cells, least):
            while above and len(above[-1][0]) == width and None not in map(_number, above[-1][0]):
                _, index, start = above.pop()  # a row of gaps
            return [cells for cells, _, _ in above], index, start
        if not all(map(_UNIT.fullmatch, cells)):
            above.append((cells, index, start))
    raise InputError("the file holds no rows of numbers")


def _decimal_mark(body: str, separator: str) -> str:
    """The decimal mark, if the first numbers show one and only one."""
    rows = (_split(line, separator) for line in itertools.islice(_lines(body), _SAMPLE_LINES // 3))
    cells = "\n".join(itertools.islice(itertools.chain.from_iterable(rows), _SAMPLE_CELLS))
    marks = [mark for mark, pattern in _DECIMALS.items() if mark in cells and pattern.search(cells)]
    return marks[0] if len(marks) == 1 else ""


def _parse(body: str, separator: str, width: int, decimal: str, first: int) -> "pd.DataFrame":
    """A row for each line. A column is of numbers if all its cells are plain numbers or gaps."""
    import pandas as pd

    def read(columns: int) -> pd.DataFrame:
        if columns > _MOST_COLUMNS or columns * rows > 8 * len(body) + 10_000:
            raise InputError("the rows differ in their number of cells, or have too many")
        # pandas takes the number of columns from the first line, so it is given one that has them all.
        content = (separator.join(["0"] * columns) + "\n" + body).encode()
        return pd.read_csv(
            io.BytesIO(content),
            sep=r"\s+" if separator == " " else separator,
            header=None,
            dtype=dict.fromkeys(texts, "category") if 0 < len(texts) < 4 else None,  # slower for many
            decimal="," if decimal == "," != separator else ".",
            na_values=_GAPS,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=separator != " " and " " in body,
            low_memory=False,
        )

    rows = body.count("\n") + 1
    top = _split(next(_lines(body)), separator)
    texts = [column for column, cell in enumerate(top) if cell[:1].isalpha() and _number(cell) is None]
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(pd.errors.ParserError):
        try:
            frame = read(width)
        except pd.errors.ParserError:  # a long note, or a row with more cells, which is judged later
            frame = read(max(width, *(len(_split(line, separator)) for line in _lines(body))))
        if len(frame) == rows + 1:
            return frame
    odd = (n for n, line in enumerate(_lines(body), first) if line.count('"') % 2 or "\r" in line.rstrip())
    raise InputError(f"line {next(odd, first)} is broken in two, or has a quote that is not closed")


def _convert(names: list[str], decimal: str) -> list[float | None]:
    """The values of a column's distinct cells. With no decimal mark known, 1,234 beside 987 is refused."""
    if not decimal and (marked := [name for name in names if re.fullmatch(r"[-+]?\d+,\d+", name)]):
        hundreds = any(re.fullmatch(r"[-+]?\d{3}", name) for name in names)
        if hundreds and all(map(_GROUPED.fullmatch, marked)):
            raise InputError(
                f"the comma in {marked[0]!r} may mark thousands or decimals; save it without grouping"
            )
    return [_number(name, decimal) for name in names]


def _columns(frame: "pd.DataFrame", decimal: str) -> tuple[np.ndarray, np.ndarray, dict[int, Labels]]:
    """The values, which cells are text, and the labels of the columns that pandas left as text."""
    import pandas as pd

    plain = np.array([dtype.kind in "iuf" for dtype in frame.dtypes.tolist()])
    is_text, labels = np.zeros(frame.shape, bool, order="F")[1:], {}
    if plain.all():
        return frame.to_numpy(float)[1:], is_text, {}
    values = np.empty(is_text.shape, order="F")
    for column, (_, series) in enumerate(frame.items()):
        if plain[column]:
            values[:, column] = series.to_numpy()[1:]
            continue
        if isinstance(cells := series.array, pd.Categorical):
            codes, distinct = cells.codes[1:].astype(np.intp), cells.categories.tolist()
        else:
            codes, distinct = pd.factorize(np.asarray(cells)[1:])
        names = [*(str(cell).strip() for cell in distinct), ""]  # the code of a gap is -1
        meanings = _convert(names, decimal)
        values[:, column] = np.array(meanings, float)[codes]
        is_text[:, column] = np.array([meaning is None for meaning in meanings])[codes]
        labels[column] = codes, names
    return values, is_text, labels


def _kept_labels(labels: Labels, kept: np.ndarray | slice) -> Labels:
    """The labels of some rows: each name once, with none left over."""
    import pandas as pd

    codes, names = labels
    merged, distinct = pd.factorize(np.array(names, object))
    codes, used = pd.factorize(merged[codes[kept]])
    return codes, distinct[used].tolist()


def _grid(text: str, known_separator: str | None, least: int) -> Grid:
    separator, width = _layout(text, known_separator)
    header, skipped, offset = _head(text, separator, width, least)
    body = text[offset:].rstrip().replace("\u2212", "-")
    decimal = _decimal_mark(body, separator)
    values, is_text, labels = _columns(_parse(body, separator, width, decimal, skipped + 1), decimal)

    present = values == values
    keep = present.sum(axis=1) >= least
    if 0 in labels:
        codes, names = labels[0]
        keep &= ~np.array([bool(_COMMENT.match(name)) for name in names])[codes]
    kept: np.ndarray | slice = slice(None)
    if not keep.all():
        # Further text is a repeated header or a note. A row of gaps has at most a name.
        lines, texts = body.split("\n"), is_text.sum(axis=1)
        for row in np.flatnonzero(~keep).tolist():
            if len(cells := _split(lines[row], separator)) > 1 and not _is_void(cells):
                is_note = texts[row] == 1 and not any(cells[1:]) and not is_text[0, 0]
                keep[row] = (texts[row] <= 1 and not is_note) or _is_data(cells, least)
        kept = keep
    numbers = np.arange(skipped + 1, skipped + 1 + len(values))[kept]
    if (extra := (present | is_text)[kept, width:].any(axis=1)).any():
        raise InputError(f"line {numbers[extra.argmax()]} has more cells than the other rows")
    if not len(numbers):
        raise InputError("the file holds no rows of numbers")
    labels = {column: _kept_labels(labels[column], kept) for column in labels if column < width}
    return Grid(header, values[kept, :width], is_text[kept, :width], numbers, separator, text, labels)


def read_grid(file: Path, least: int) -> Grid:
    """The table of numbers in a text file, or in the one sheet of an `.xlsx` workbook that has one.

    Args:
        file: The file. Titles, comments, units, decimal commas and grouped thousands are understood.
        least: A row of data has at least this many numbers, or is a gap in such rows.

    Raises:
        InputError: With the cause and, where there is one, the line.

    Example:
        >>> grid = read_grid(Path("walk.txt"), least=3)
        >>> (codes, joints), points = grid.labels(0), grid.numbers([1, 2, 3])
    """
    grids, refusals = [], []
    try:
        for text, separator in table_texts(file):
            try:
                grids.append(_grid(text, separator, least))
            except InputError as refusal:
                refusals.append(refusal)
    except OSError as error:
        raise InputError(f"the file cannot be read ({str(error.strerror).lower()})") from error
    except UnreadableError as error:
        raise InputError(f"the file {error.cause}") from error
    except csv.Error as error:
        raise InputError("the file is not a text table") from error
    if len(grids) > 1:
        raise InputError(f"the workbook has {len(grids)} sheets of numbers; keep one, or hide the others")
    if not grids:
        raise refusals[0] if refusals else InputError("the file is empty")
    return grids[0]


def read_array(source: Any) -> np.ndarray:
    """The floats in an array, nested lists, or a `.npy` file."""
    try:
        if isinstance(source, Path):
            if source.stat().st_size > MAX_TABLE_BYTES:
                raise InputError(f"the file is larger than {MAX_TABLE_BYTES // 10**6} MB")
            with warnings.catch_warnings(action="ignore"):
                source = np.load(source, mmap_mode="r")
        array = np.asarray(source)
    except OSError as error:
        raise InputError(f"the file cannot be read ({str(error.strerror).lower()})") from error
    except InputError:
        raise
    except Exception as error:  # NumPy reads a header as Python source, so a damaged one raises anything
        raise InputError("it is not a whole array of numbers") from error
    if array.dtype.kind not in "iuf":
        raise InputError(f"an input is a path or an array of numbers; this holds {array.dtype}")
    with np.errstate(invalid="ignore"):
        return array.astype(float)
