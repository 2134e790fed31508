"""Files labelled with who they are of: a folder a person, or a table of path and person."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from zoo.data.examples import PATH_COLUMN, PERSON_COLUMN, Example, labelled_rows, name_key, report_unlabelled
from zoo.data.paths import find_files
from zoo.data.tables import read_table
from zoo.errors import DataError


def named(files: Iterable[tuple[Path, str]], origin: str = "") -> Iterator[Example]:
    """Examples whose label and person are the name, in the first spelling met."""
    spellings: dict[str, str] = {}
    for path, written in files:
        name = unicodedata.normalize("NFC", written.strip().encode(errors="replace").decode())
        name = spellings.setdefault(name_key(name), name)
        yield Example(path, name, name, origin=origin)


def _from_table(table: Path) -> Iterator[Example]:
    columns = {"path": PATH_COLUMN, "person": (*PERSON_COLUMN, "name", "label")}
    rows = read_table(table, columns, required=("path", "person"))
    rows = labelled_rows(rows, "person", "the person is missing", blanks={""})  # Na is a name
    return named(
        ((row.file("path"), row.cells["person"]) for row in rows), rows[0].origin("person") if rows else ""
    )


def _from_folder(folder: Path, takes: Callable[[Path], bool]) -> Iterator[tuple[Path, str]]:
    found = {path: path.parts[len(folder.parts) :] for path in find_files(folder, takes)}
    inside = {path: parts for path, parts in found.items() if len(parts) > 1}
    if not inside:
        raise DataError(
            f"{folder} has no sub-folder with files that this model reads. Give each person a folder in it, "
            "or give the path of a table with the columns path and person."
        )
    deeper = [parts[:2] for parts in inside.values() if len(parts) > 2]
    if (
        len({parts[0] for parts in inside.values()}) == 1
        and len(deeper) == len(inside)
        and len(set(deeper)) > 1
    ):
        raise DataError(
            f"{folder / deeper[0][0]} may be one person, or a folder of people. If it holds people, name it "
            "as the data. If it is one person, put a file directly in it."
        )
    report_unlabelled([path for path in found if path not in inside])
    return ((path, parts[0]) for path, parts in inside.items())


def people_files(data: Path, takes: Callable[[Path], bool]) -> Iterator[Example]:
    """The files in a folder or a table, each with its person's name."""
    return named(_from_folder(data, takes), "folder names") if data.is_dir() else _from_table(data)


def person_numbers(examples: Iterable[Example]) -> np.ndarray:
    """A number for each example's person."""
    return np.unique([str(example.person) for example in examples], return_inverse=True)[1]


def turns(people: np.ndarray) -> np.ndarray:
    """For each example, how many of its person's come before it."""
    order = np.argsort(people, kind="stable")
    ranks = np.empty(len(people), int)
    ranks[order] = np.arange(len(order)) - np.searchsorted(people[order], people[order])
    return ranks
