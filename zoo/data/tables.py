"""Users' tables, as spreadsheets really save them."""

import io
import itertools
import os
import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from zoo.data.text import MAX_CELLS, table_texts
from zoo.errors import DataError

_HEADER_WITHIN = 200  # lines
_DASHES = "-\u2010\u2011\u2012\u2013\u2014\u2212"
_UNIT = re.compile(r"[(\[].*[)\]]|years?|yrs?|months?|weeks?|days?|units?|", re.IGNORECASE)

Columns = Mapping[str, Sequence[str]]


class HeaderError(DataError):
    """A table lacks the columns that were asked for."""


def simplify(text: str) -> str:
    """Letters and digits alone, in lower case: "File Name " and "file_name" are one name."""
    return re.sub(r"[\W_]", "", text.casefold())


@dataclass(frozen=True)
class TableRow:
    """One row's cells, and the columns' titles as written, by the columns' standard names."""

    table: Path
    line: int
    cells: dict[str, str]
    titles: Mapping[str, str]
    rows: Sequence["TableRow"] = field(repr=False, compare=False)  # all of its table's
    found: set[str] = field(repr=False, compare=False)  # the columns that are known to name some file

    def error(self, problem: str) -> DataError:
        """An error that points at this row."""
        return DataError(f"{self.table}, line {self.line}: {problem}.")

    def origin(self, column: str) -> str:
        """Where a label in this column comes from, for the count of labels."""
        return f"the column {self.titles[column]!r}"

    def _existing(self, column: str) -> Path | None:
        written = self.cells[column]
        spellings = (
            written,
            *(unicodedata.normalize(form, written.replace("\\", "/")) for form in ("NFC", "NFD")),
        )
        return next(filter(os.path.isfile, (self.table.parent / each for each in spellings)), None)

    def file(self, column: str, must_exist: bool = True) -> Path:
        """The file that a cell names, relative to the table.

        One that is missing is refused later, like any bad file. But if no row's file exists, the table is
        in the wrong place, which is an error where they `must_exist`.
        """
        if path := self._existing(column):
            return path
        if must_exist and column not in self.found:
            if not any(row._existing(column) for row in self.rows):
                raise self.error(
                    f"there is no file {self.cells[column]!r}, nor any other of the table's; paths are "
                    "relative to the table's folder"
                )
            self.found.add(column)
        written = self.cells[column]
        return (
            self.table.parent / written if written else Path(f"(the empty cell {column} on line {self.line})")
        )


def _rows(table: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The line number and cells of each row that is not empty. Every cell stays text: `007`, `NA`."""
    import pandas as pd

    lines = text.split("\n")
    width = max(line.count(separator) for line in lines) + 1
    if width * len(lines) > MAX_CELLS or width > 2**14:
        raise DataError(f"{table} has more than {MAX_CELLS:,} cells or {2**14:,} columns.")
    try:
        with warnings.catch_warnings(action="ignore"):
            frame = pd.read_csv(
                io.StringIO(separator * (width - 1) + "\n" + text),  # pandas takes the width from this line
                sep=separator,
                header=None,
                names=range(width),
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
    except pd.errors.ParserError as error:
        place = re.search(r"(?:row|line) (\d+)", str(error))
        raise DataError(f"{table}{f', line {place[1]}' if place else ''}: a quote is not closed.") from error
    line = 0
    for cells in frame.to_numpy().tolist():
        if any(stripped := [cell.strip() for cell in cells]):
            yield line, stripped
        line += 1 + "".join(cells).count("\n")


def _find_columns(header: list[str], columns: Columns) -> dict[str, list[int]]:
    """Where each column's first spelling in `header` stands. A unit in brackets is no part of a name."""
    names = [simplify(re.sub(r"[(\[].*", "", cell, flags=re.DOTALL)) for cell in header]
    spelt = {
        column: next((s for s in spellings if s in names), None) for column, spellings in columns.items()
    }
    return {column: [i for i, name in enumerate(names) if name == s] for column, s in spelt.items() if s}


def _find_header(
    table: Path, text: str, separators: str, columns: Columns, required: Sequence[str]
) -> tuple[str, int] | None:
    """The separator and the line at which the required columns are named."""
    head = "\n".join(text.split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN])
    for separator, closing in itertools.product(separators, ("", '"')):  # the head may end inside quotes
        with suppress(DataError):
            rows = _rows(table, head + closing, separator)
            # Any title has spaces between its words, so a table parted by spaces cannot have one.
            for line, cells in itertools.islice(rows, 1 if separator == " " else None):
                if _find_columns(cells, columns).keys() >= set(required):
                    return separator, line
    return None


def _body(table: Path, text: str, separator: str, start: int, columns: Columns) -> list[TableRow]:
    rows = itertools.dropwhile(lambda row: row[0] < start, _rows(table, text, separator))
    _, header = next(rows)
    found = _find_columns(header, columns)
    if twice := [column for column, places in found.items() if len(places) > 1]:
        raise DataError(f"{table} has two {twice[0]} columns. Keep one.")
    places = {column: place for column, (place,) in found.items()}
    titles = {column: header[place] for column, place in places.items()}
    # A column with no title is part of the table if the header's line has a separator for it.
    named = max(place for place, title in enumerate(header) if title) + 1
    ending = text.split("\n", start)[start - 1].rstrip("\r").replace('""', "")
    width = named + len(ending) - len(ending.rstrip(separator))
    body: list[TableRow] = []
    with_files: set[str] = set()
    for number, (line, cells) in enumerate(rows):
        chosen = {column: cells[at] if cells[at].strip(_DASHES) else "" for column, at in places.items()}
        row = TableRow(table, line, chosen, titles, body, with_files)
        if number == 0 and all(_UNIT.fullmatch(cell.strip(_DASHES)) for cell in cells):
            titles |= {c: f"{titles[c]} ({unit.strip('()[]')})" for c, unit in row.cells.items() if unit}
        elif cells[0].startswith("#") and not any(cells[1:]):
            continue
        elif any(cells[width:]):
            raise row.error(f"more cells than the header has; put quotes round a value with {separator!r}")
        elif any("\n" in cell for cell in row.cells.values()):
            raise row.error("a cell runs over several lines; is a quote not closed?")
        elif cells != header and any(row.cells.values()):
            body.append(row)
    return body


def read_table(table: Path, columns: Columns, required: Sequence[str]) -> list[TableRow]:
    """The rows of a CSV or TSV file, or of the one sheet of an `.xlsx` workbook that has the columns.

    A title above the header, empty rows and a repeated header are passed over. A dash is an empty cell.

    Args:
        table: The file.
        columns: For each column's standard name, its simplified spellings, best first.
        required: The standard names that the header must have.

    Example:
        >>> rows = read_table(Path("ages.csv"), {"path": ("path", "file"), "age": ("age",)}, ["path", "age"])
        >>> rows[0].file("path"), rows[0].cells["age"]
    """
    sheets = [
        (text, header)
        for text, separator in table_texts(table)
        if (header := _find_header(table, text, separator or ",;\t| ", columns, required))
    ]
    if not sheets:
        raise HeaderError(f"{table} needs a header row with the columns {' and '.join(required)}.")
    if len(sheets) > 1:
        raise DataError(f"{table} has {len(sheets)} sheets with these columns. Keep one, or hide the others.")
    ((text, header),) = sheets
    return _body(table, text, *header, columns)


def plain_code(cell: str) -> str:
    """A cell, with the code 1, 0 or -1 as just that, though it was saved as 1.0 or 1.000e+00."""
    return re.sub(r"^(-?[01])([.,]0+)?([eE][-+]?0+)?$", r"\1", unicodedata.normalize("NFKC", cell).strip())
