"""Labelled chest films: the NLM layouts, a folder a class, or a table; and films with lung masks."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from zoo.data.examples import (
    PATH_COLUMN,
    PERSON_COLUMN,
    Example,
    labelled_rows,
    person_in,
    report_overruled,
    report_unlabelled,
    two_labels,
)
from zoo.data.paths import find_files
from zoo.data.tables import TableRow, read_table, simplify
from zoo.data.units import AGE_COLUMN
from zoo.errors import DataError
from zoo.tasks.tb.films.classes import CLASS_NAMES, ClassFolders, Folder, class_of
from zoo.tasks.tb.films.masks import with_usable_masks
from zoo.tasks.tb.films.nlm import NlmRecords, describe
from zoo.vision.files import is_image_file, patient_key

_MASK_FOLDER = re.compile(r"(manual|left|right|lung)?masks?")
_MASK_ENDING = re.compile(r"[_ -]mask$", re.IGNORECASE)
_COLUMNS = {
    "path": (*PATH_COLUMN, "film"),
    "person": PERSON_COLUMN,
    "site": ("site", "hospital", "clinic"),
    "sex": ("sex", "gender"),
    "age": AGE_COLUMN,
}
_LABEL_COLUMN = ("label", "tb", "tuberculosis", "class", "diagnosis", "target", "result")
_MASK_COLUMN = ("mask", "maskpath", "maskfile", "lungmask")
_WANTED = "a label is tb or not_tb (or 1 and 0, yes and no)"


def _is_mask(path: Path, folder: Path) -> bool:
    in_masks = any(_MASK_FOLDER.fullmatch(simplify(part)) for part in path.parts[len(folder.parts) : -1])
    return in_masks or bool(_MASK_ENDING.search(path.stem))


def _with_patient(example: Example) -> Example:
    return example if example.person else replace(example, person=patient_key(example.path))


def _from_row(row: TableRow, records: NlmRecords) -> Example:
    """A row's film, with what the table and the NLM say about it. Its label is that of its name, or None."""
    known = records.example(path := row.file("path")) or Example(path, None)
    site, sex, age = (row.cells.get(name, "") for name in ("site", "sex", "age"))
    attributes = known.attributes | describe(site, sex, age, row.titles.get("age", ""))
    person = person_in(row) or known.person
    return _with_patient(replace(known, person=person, attributes=attributes))


def _classed(example: Example, label: int, origin: str) -> Example:
    return replace(example, label=label, origin=origin, label_name=CLASS_NAMES[label])


def _from_table(table: Path) -> Iterator[Example]:
    rows = read_table(table, {**_COLUMNS, "label": _LABEL_COLUMN}, required=("path", "label"))
    labelled = labelled_rows(rows, "label", _WANTED)
    if len(labelled) < len(rows) and all(row.cells["label"] == "+" for row in labelled):
        blank = next(row for row in rows if row.cells["label"] != "+")
        raise blank.error("beside +, this may mean not_tb or no label; write tb and not_tb")
    records, overruled = NlmRecords(), []
    labels = {cell: class_of(cell) for cell in {row.cells["label"] for row in labelled}}
    for row in labelled:
        if (label := labels[row.cells["label"]]) is None:
            raise row.error(f"{_WANTED}; got {row.cells['label']!r}")
        film = _from_row(row, records)
        overruled += [film.path] if film.label not in (None, label) else []
        yield _classed(film, label, row.origin("label"))
    report_overruled(overruled)


def _from_folder(data: Path) -> Iterator[Example]:
    records = NlmRecords()
    films: dict[Folder, list[Example]] = defaultdict(list)
    for path in find_files(data, lambda file: not _is_mask(file, data) and is_image_file(file)):
        films[path.parts[len(data.parts) : -1]].append(records.example(path) or Example(path, None))
    classes = ClassFolders({f: {film.label for film in found} - {None} for f, found in films.items()})
    examples, unlabelled = [], []
    for folder, found in films.items():
        placed = [(f"its folder {name!r}", label) for name, label in classes.readings(folder)]
        for film in found:
            readings = placed if film.label is None else [*placed, ("its name", film.label)]
            if len(sources := {label: source for source, label in readings}) > 1:
                raise two_labels(film.path, *((source, CLASS_NAMES[n]) for n, source in sources.items()))
            if readings:
                origin = "folder names" if placed else "NLM file names"
                examples.append(_with_patient(_classed(film, readings[0][1], origin)))
            else:
                unlabelled.append(film.path)
    if not examples:
        raise DataError(
            f"{data} has no labelled films. Put them in folders named tb and not_tb, keep the NLM's file "
            "names, or give the path of a table with the columns path and label."
        )
    report_unlabelled(unlabelled)
    yield from sorted(examples, key=lambda example: example.path.parts)


def labelled_films(data: Path) -> Iterator[Example]:
    """Films labelled 1 for TB and 0 for none. Raises DataError where a film's folders and name disagree."""
    return _from_folder(data) if data.is_dir() else _from_table(data)


def _masked(film: Example, masks: tuple[Path, ...], origin: str) -> Example:
    return replace(
        film, label=masks, origin=origin, label_name="one mask" if len(masks) == 1 else "two masks"
    )


def _with_masks(data: Path) -> Iterator[Example]:
    records = NlmRecords()
    if not data.is_dir():
        rows = read_table(data, {**_COLUMNS, "mask": _MASK_COLUMN}, required=("path", "mask"))
        for row in labelled_rows(rows, "mask", "a mask's path is needed"):
            yield _masked(_from_row(row, records), (row.file("mask"),), row.origin("mask"))
        return
    films: dict[str, list[Path]] = defaultdict(list)
    masks: dict[str, list[Path]] = defaultdict(list)
    for path in find_files(data, is_image_file):
        (masks if _is_mask(path, data) else films)[_MASK_ENDING.sub("", path.stem).casefold()].append(path)
    if not films.keys() & masks.keys():
        raise DataError(
            f"{data} has no films with masks. Put each mask in a folder named masks under its film's name, "
            "or give the path of a table with the columns path and mask."
        )
    for name in (name for name in films if name in masks):
        film, *others = films[name]
        if others:
            raise DataError(f"{film} and {others[0]} would share a mask. Rename one, or give a table.")
        known = _with_patient(records.example(film) or Example(film, None))
        yield _masked(known, tuple(masks[name]), "masks with the films' names")
    report_unlabelled([paths[0] for name, paths in films.items() if name not in masks])


def masked_films(data: Path) -> Iterator[Example]:
    """Films labelled with the files of their lung mask: one for both lungs, or one for each."""
    return iter(with_usable_masks(list(_with_masks(data))))
