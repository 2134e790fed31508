"""Users' tables, as spreadsheets really save them."""

import csv
import io
import itertools
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from charset_normalizer import from_bytes

from zoo.errors import DataError

MAX_TABLE_BYTES = 200_000_000
_HEADER_WITHIN = 50  # rows


class HeaderError(DataError):
    """A table lacks the columns that were asked for."""


def simplify(text: str) -> str:
    """Letters and digits alone, in lower case: "File Name " and "file_name" are one name."""
    return re.sub(r"[\W_]", "", text.casefold())


@dataclass(frozen=True)
class TableRow:
    """One row's cells, by the columns' standard names."""

    table: Path
    line: int
    cells: dict[str, str]

    def error(self, problem: str) -> DataError:
        """An error that points at this row."""
        return DataError(f"{self.table}, line {self.line}: {problem}.")

    def file(self, column: str, must_exist: bool = True) -> Path:
        """The file that a cell names, relative to the table."""
        if not (written := self.cells[column]):
            raise self.error(f"the {column} is missing")
        slashed = written.replace("\\", "/")
        for spelling in (
            written,
            *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD")),
        ):
            if os.path.isfile(path := self.table.parent / spelling):
                return path
        if not must_exist:
            return self.table.parent / written
        raise self.error(f"there is no file {written!r}; paths are relative to the table's folder")


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if any(stripped := [cell.strip() for cell in cells]):
            yield reader.line_num, stripped


def _find_columns(header: list[str], columns: Mapping[str, Sequence[str]]) -> dict[str, list[int]]:
    """Where each column's first spelling in `header` stands. A unit in brackets is ignored."""
    names = [simplify(re.sub(r"[(\[].*", "", cell)) for cell in header]
    spelt = {
        column: next((s for s in spellings if s in names), None) for column, spellings in columns.items()
    }
    return {column: [i for i, name in enumerate(names) if name == s] for column, s in spelt.items() if s}


def _parse(
    table: Path, text: str, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> Iterator[TableRow]:
    for separator in ",;\t| ":
        rows = _rows(text, separator)
        for _, header in itertools.islice(rows, _HEADER_WITHIN if separator != " " else 1):
            found = _find_columns(header, columns)
            if not found.keys() >= set(required):
                continue
            if twice := [column for column, places in found.items() if len(places) > 1]:
                raise DataError(f"{table} has two {twice[0]} columns. Keep one.")
            for line, cells in rows:
                row = TableRow(table, line, {c: "".join(cells[at : at + 1]) for c, (at,) in found.items()})
                if any(cells[len(header) :]):
                    raise row.error(
                        f"more cells than the header has; put quotes round a value with {separator!r}"
                    )
                if cells != header and not (cells[0].startswith("#") and not any(cells[1:])):
                    yield row
            return
    raise HeaderError(f"{table} needs a header row with the columns {' and '.join(required)}.")


def read_text(file: Path) -> str:
    """A text file's content, in whatever encoding."""
    if file.stat().st_size > MAX_TABLE_BYTES:
        raise DataError(f"{file} is larger than {MAX_TABLE_BYTES // 10**6} MB.")
    if (text := from_bytes(file.read_bytes()).best()) is None:
        raise DataError(f"{file} is not a text table. Save it as CSV, or name a folder.")
    return str(text)


def read_table(table: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]) -> list[TableRow]:
    """The rows of a CSV or TSV file. `columns` lists each column's simplified spellings, best first."""
    try:
        return list(_parse(table, read_text(table), columns, required))
    except csv.Error as error:
        raise DataError(f"{table} is not a CSV or TSV table: {error}.") from error
