"""The text in a user's file, or in the sheets of a workbook."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from bs4 import UnicodeDammit

from zoo.errors import DataError

MAX_TABLE_BYTES = 200_000_000
MAX_CELLS = 50_000_000
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_SHORT_DATES = {frozenset("dm"): "{day:02}-{month}", frozenset("my"): "{month}-{year:02}"}
_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


class UnreadableError(DataError):
    """A file is no text or workbook that we read. `cause` says why without naming it."""

    def __init__(self, file: Path, cause: str) -> None:
        super().__init__(f"{file} {cause}.")
        self.cause = cause


def _require_size(file: Path, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise UnreadableError(file, f"is larger than {MAX_TABLE_BYTES // 10**6} MB")


def read_text(file: Path) -> str:
    """A text file's content: UTF-8 with or without its mark, UTF-16 with its mark, or Windows-1252."""
    _require_size(file, file.stat().st_size)
    text = UnicodeDammit(file.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise UnreadableError(file, "is not a text table; save it as CSV in UTF-8")
    return text


def _shown(cell: Any) -> str:
    """A workbook's cell as its user sees it where that matters: `007`, `Oct-19`. Numbers keep every digit."""
    value = cell.value
    if isinstance(value, datetime):
        fields = re.sub(r"\[.*?\]|[^dmy]", "", cell.number_format.casefold())
        if short := _SHORT_DATES.get(frozenset(fields)):
            return short.format(month=MONTHS[value.month - 1], day=value.day, year=value.year % 100)
    if isinstance(value, int | float) and not isinstance(value, bool) and value % 1 == 0:
        return str(int(value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    # With no line break inside a cell, a line's number is the sheet's row number.
    return "" if value is None else " ".join(str(value).splitlines())


def _sheets(file: Path) -> list[str]:
    import openpyxl

    with zipfile.ZipFile(file) as archive:
        _require_size(file, sum(part.file_size for part in archive.infolist()))
    texts = []
    with warnings.catch_warnings(action="ignore"), file.open("rb") as handle:
        for sheet in openpyxl.load_workbook(handle, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # many programs store wrong ones
            rows, width = [], 0
            for row in sheet.rows if sheet.sheet_state == "visible" else ():
                rows.append([_shown(cell) for cell in row])
                if (width := max(width, len(row))) * len(rows) > MAX_CELLS:
                    raise UnreadableError(file, f"has a sheet of more than {MAX_CELLS:,} cells")
            csv.writer(text := io.StringIO()).writerows(row + [""] * (width - len(row)) for row in rows)
            texts += [text.getvalue()] if width else []
    return texts


def table_texts(file: Path) -> Iterator[tuple[str, str | None]]:
    """A text file's content, or each visible sheet of an `.xlsx` workbook as CSV; and its known separator."""
    with file.open("rb") as handle:
        start = handle.read(4)
    if start == _OLE:
        raise UnreadableError(
            file, "is an old or locked workbook; save it as .xlsx with no password, or as CSV"
        )
    if start != _ZIP:
        text = read_text(file)
        yield (text if "\n" in text else text.replace("\r", "\n")), None
        return
    try:
        sheets = _sheets(file)
    except UnreadableError:
        raise
    except Exception as error:  # zip, zlib, XML and openpyxl each raise their own
        raise UnreadableError(file, "is not a text table or a whole .xlsx workbook") from error
    yield from ((sheet, ",") for sheet in sheets)
