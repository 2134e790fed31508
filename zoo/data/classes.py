"""Files with labels of the user's own: a folder a class, or a table of path and label."""

import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path

from zoo.data.examples import PATH_COLUMN, PERSON_COLUMN, Example, name_key, person_in, report_unlabelled
from zoo.data.paths import find_files
from zoo.data.tables import read_table
from zoo.errors import DataError

_COLUMNS = {"path": PATH_COLUMN, "label": ("label", "class", "category", "target"), "person": PERSON_COLUMN}
_EMPTY = ("", "-", "\u2013", "\u2014")
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}


def _from_table(table: Path) -> Iterator[tuple[Path, str, str | None]]:
    unlabelled = []
    for row in read_table(table, _COLUMNS, required=("path", "label")):
        if row.cells["label"] in _EMPTY:
            unlabelled.append(row.file("path", must_exist=False))
        else:
            yield row.file("path"), row.cells["label"], person_in(row)
    report_unlabelled(unlabelled)


def _from_folder(folder: Path, takes: Callable[[Path], bool]) -> Iterator[tuple[Path, str, None]]:
    found = {path: path.relative_to(folder).parts[:-1] for path in find_files(folder, takes)}
    classes = {name_key(parts[0]) for parts in found.values() if parts}
    if not classes:
        raise DataError(
            f"{folder} has no sub-folder with files that this model reads. Give each label a folder in it, "
            "or give the path of a table with the columns path and label."
        )
    if classes <= _SPLITS and any(len(parts) > 1 for parts in found.values()):
        raise DataError(
            f"The folders in {folder} are parts of a split, not labels. Name one of them as the data, and "
            "another as the validation data."
        )
    report_unlabelled([path for path, parts in found.items() if not parts])
    return ((path, parts[0], None) for path, parts in found.items() if parts)


def classed_files(data: Path, takes: Callable[[Path], bool]) -> Iterator[Example]:
    """The files in a folder or a table, each with its label in the first spelling met."""
    spellings: dict[str, str] = {}
    for path, written, person in _from_folder(data, takes) if data.is_dir() else _from_table(data):
        label = unicodedata.normalize("NFC", written.strip().encode(errors="replace").decode())
        yield Example(path, spellings.setdefault(name_key(label), label), person)
