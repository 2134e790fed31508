"""Answers as a table that a spreadsheet opens right: accents are kept, and no text runs as a formula."""

import csv
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np

_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")


def plain_value(value: Any) -> Any:
    """A number, a flag, text, or None for an empty cell."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if value is None or isinstance(value, int | float) else str(value)


class CsvWriter:
    """Writes rows to a CSV file as they come, in UTF-8 with the mark that Excel needs.

    Text that a spreadsheet would run, such as `=1+1`, gets a leading apostrophe. Numbers stay numbers.

    Args:
        file: Where to write. Give a temporary name from `staged`, so that no half file is left.
        columns: The header. A row may leave columns out.

    Example:
        with staged(target) as stage, CsvWriter(stage, ["input", "age"]) as table:
            table.add({"input": "a.jpg", "age": 31.5})
    """

    def __init__(self, file: Path, columns: Sequence[str]) -> None:
        self._handle = file.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="")
        self._writer = csv.DictWriter(self._handle, columns)
        self.add({column: column for column in columns})

    def add(self, row: Mapping[str, Any]) -> None:
        """Write one row."""
        cells = {column: plain_value(value) for column, value in row.items()}
        risky = {c: f"'{text}" for c, text in cells.items() if isinstance(text, str) and _FORMULA.match(text)}
        self._writer.writerow(cells | risky)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._handle.close()


def _write_workbook(file: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        if not isinstance(value := plain_value(value), str):
            return value
        text = WriteOnlyCell(sheet, "".join(c if c.isprintable() else ascii(c)[1:-1] for c in value))
        text.data_type = "s"  # not a formula, whatever it starts with
        return text

    sheet.append([cell(column) for column in columns])
    for row in rows:
        sheet.append([cell(row.get(column)) for column in columns])
    book.save(file)


def write_sheet(file: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Write rows as CSV or, if `file` ends in `.xlsx`, as a workbook."""
    if file.suffix.lower() == ".xlsx":
        return _write_workbook(file, columns, rows)
    with CsvWriter(file, columns) as table:
        for row in rows:
            table.add(row)
