"""Labelled faces: a UTKFace-style folder, a folder a group, or a table of path and age.

A label is the youngest and the oldest age that it allows; they are equal for an exact age.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from zoo.data.examples import PATH_COLUMN, PERSON_COLUMN, Example, report_unlabelled
from zoo.data.paths import find_files
from zoo.data.tables import read_table
from zoo.errors import DataError
from zoo.tasks.age.labels.groups import GROUPS, SPANS, group_index
from zoo.vision.files import is_image_file

MAX_AGE = 122
Span = tuple[float, float]

_COLUMNS = {
    "path": PATH_COLUMN,
    "age": ("age", "ageyears", "ageinyears", "realage", "years", "agegroup", "group", "label"),
    "person": PERSON_COLUMN,
    "gender": ("gender", "sex"),
    "ethnicity": ("ethnicity", "race"),
}
# age_gender_race_time; a few published names lack a field.
_UTKFACE = re.compile(r"(\d{1,3})_(?:(\d?)_(\d?)_|\d_(?=\d{14}))(\d{14,})?")
_GENDERS = {"0": "male", "1": "female"}
_ETHNICITIES = {"0": "White", "1": "Black", "2": "Asian", "3": "Indian", "4": "other"}
_RANGE = re.compile(
    r"(?:ages?[ _]*)?(\d{1,3})[ _]*(?:(?:[-_\u2010-\u2015]|to)[ _]*(\d{1,3})|\+|plus)(?: *years)?"
)


def _group_span(text: str) -> Span | None:
    """The span of a group's name, however spelt. Raises ValueError at a range that is no group."""
    if not (match := _RANGE.fullmatch(text.strip().casefold())):
        return None
    low, high = int(match[1]), int(match[2] or MAX_AGE)
    first, last = SPANS[group_index(low)].tolist()
    if low != first or not (high == last or (low == SPANS[-1, 0] and high >= 90)):
        raise ValueError(f"{text!r} is not one of the groups {', '.join(GROUPS)}")
    return first, last


def _span(text: str) -> Span:
    if span := _group_span(text):
        return span
    match = re.fullmatch(r"(\d+(?:[.,]\d+)?(?:e[-+]?\d\d?)?|\.\d+)\s*(?:y|yo|yrs?|years?)?", text.casefold())
    if not match or (age := float(match[1].replace(",", "."))) > MAX_AGE:
        raise ValueError(
            f"an age is a number of years from 0 to {MAX_AGE}, or a group such as 21-35; got {text!r}"
        )
    return age, age


def _from_table(table: Path) -> Iterator[Example]:
    for row in read_table(table, _COLUMNS, required=("path", "age")):
        try:
            span = _span(row.cells["age"])
        except ValueError as error:
            raise row.error(str(error)) from None
        attributes = {name: row.cells.get(name, "").casefold() for name in ("gender", "ethnicity")}
        path, person = row.file("path"), row.cells.get("person", "").casefold() or None
        named = _from_name(path)
        yield Example(path, span, person, attributes, named.public_id if named else None)


def _from_name(path: Path) -> Example | None:
    if not (match := _UTKFACE.match(path.name)) or (age := int(match[1])) > MAX_AGE:
        return None
    attributes = {"gender": _GENDERS.get(match[2], ""), "ethnicity": _ETHNICITIES.get(match[3], "")}
    return Example(path, (age, age), None, attributes, f"utkface/{match[4]}" if match[4] else None)


def _from_place(path: Path, folder: Path) -> Example | None:
    """The label of the file's group folder, made exact by a UTKFace-style name that agrees."""
    named = _from_name(path)
    try:
        spans = [span for part in path.relative_to(folder).parts[:-1] if (span := _group_span(part))]
    except ValueError as error:
        if named:
            return named
        raise DataError(f"{path.parent}: {error}. Rename it, or give a table of path and age.") from None
    if not spans or (named and group_index(named.label[0]) == group_index(spans[0][0])):
        return named
    return replace(named, label=spans[0]) if named else Example(path, spans[0])


def find_examples(data: Path) -> Iterator[Example]:
    """The labelled photos in a folder or a table."""
    if not data.is_dir():
        yield from _from_table(data)
        return
    found = {path: _from_place(path, data) for path in find_files(data, is_image_file)}
    if not any(found.values()):
        raise DataError(
            f"{data} has no labelled photos. Name files age_gender_race_time.jpg, put them in folders named "
            f"{', '.join(GROUPS)}, or give the path of a table with the columns path and age."
        )
    report_unlabelled([path for path, example in found.items() if not example])
    yield from filter(None, found.values())
