"""Labelled faces: a UTKFace-style folder, a folder for each range of ages, or a table such as FairFace's.

A label is the youngest and the oldest age that it allows; they are equal for an exact age.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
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
from zoo.data.units import AGE_COLUMN, title_unit
from zoo.errors import DataError
from zoo.tasks.age.labels.groups import GROUPS, OLDEST
from zoo.tasks.age.labels.spans import (
    MAX_AGE,
    Span,
    cell_span,
    counted_name,
    date_span,
    overlap,
    range_span,
    span_name,
)
from zoo.vision.files import is_image_file

_GROUP_COLUMN = ("agegroup", "agerange", "ageband", "ageclass", "agecategory")
_VAGUE_COLUMN = ("group", "label")
_MOST_CODES = 10
_COLUMNS = {
    "path": PATH_COLUMN,
    "age": (*AGE_COLUMN, *_GROUP_COLUMN, *_VAGUE_COLUMN),
    "person": PERSON_COLUMN,
    "gender": ("gender", "sex"),
    "ethnicity": ("ethnicity", "race"),
}
# age_gender_race_time. A few published names lack a field; those have a whole time of 2016 or 2017.
_UTKFACE = re.compile(r"(\d{1,3})_(?:([0-3])_([0-4])_|(?:_?\d_|\d__)(?=201[67]\d{13}))(\d{14,})")
_FAIRFACE = re.compile(r"(train|val)/\d+")
_GENDERS = {"0": "male", "1": "female"}
_ETHNICITIES = {"0": "White", "1": "Black", "2": "Asian", "3": "Indian", "4": "other"}


def _from_name(path: Path) -> Example | None:
    if not (match := _UTKFACE.match(path.name)) or (age := int(match[1])) > MAX_AGE:
        return None
    attributes = {"gender": _GENDERS.get(match[2], ""), "ethnicity": _ETHNICITIES.get(match[3], "")}
    span = age, age
    return Example(path, span, None, attributes, f"utkface/{match[4]}", "file names", counted_name(span))


def _refuse_codes(rows: Sequence[TableRow], spans: dict[str, Span]) -> None:
    """Bare numbers in a column of groups may be the groups' codes."""
    title = rows[0].titles["age"]
    name = simplify(re.sub(r"[(\[].*", "", title))
    whole = all(re.fullmatch(r"\d+([.,]0+)?", cell) for cell in spans)
    oldest = max(high for _, high in spans.values())
    if whole and (name in _GROUP_COLUMN or (name in _VAGUE_COLUMN and oldest <= _MOST_CODES)):
        raise DataError(
            f"{rows[0].table}: the numbers in the column {title!r}, such as {rows[0].cells['age']}, may be "
            f"codes of groups or ages. Write the groups' names, such as {', '.join(GROUPS)}; or, if they "
            "are years, call the column age."
        )


def _spans(rows: Sequence[TableRow], unit: str | None) -> dict[str, Span]:
    """The span of each distinct cell."""
    first = {row.cells["age"]: row for row in reversed(rows)}
    spans = {}
    for cell, row in sorted(first.items(), key=lambda item: item[1].line):
        try:
            spans[cell] = cell_span(cell, unit)
        except ValueError as error:
            raise row.error(str(error)) from None
    # What was a band fits among the others. A real date, such as a birthday, does not.
    for cell in filter(date_span, spans):
        low, high = spans[cell]
        others = (c for c, span in spans.items() if span != (low, high) and span[0] < high and low < span[1])
        if other := next(others, None):
            raise first[cell].error(
                f"{cell!r} may be a date or the ages {span_name((low, high))}, which overlap {other!r}"
            )
    _refuse_codes(rows, spans)
    return spans


def _from_table(table: Path) -> Iterator[Example]:
    if not (rows := labelled_rows(read_table(table, _COLUMNS, ("path", "age")), "age", "an age is needed")):
        return
    try:
        unit = title_unit(rows[0].titles["age"])
    except ValueError as error:
        raise DataError(f"{table}: {error}.") from None
    spans, origin = _spans(rows, unit), f"{rows[0].origin('age')}, in {unit or 'years'}"
    names = {cell: counted_name(span) for cell, span in spans.items()}
    is_fairface, overruled = table.name.casefold().startswith("fairface"), []
    for row in rows:
        path, cell, public_id = row.file("path"), row.cells["age"], None
        if named := _from_name(path):
            public_id = named.public_id
            overruled += [] if overlap(named.label, spans[cell]) else [path]
        elif is_fairface and (match := _FAIRFACE.fullmatch(f"{path.parent.name}/{path.stem}")):
            public_id = f"fairface/{match[0]}"
        attributes = {name: row.cells.get(name, "").casefold() for name in ("gender", "ethnicity")}
        person = person_in(row)
        yield Example(path, spans[cell], person, attributes, public_id, origin, names[cell])
    report_overruled(overruled)


def _from_place(path: Path, ranges: list[tuple[str, Span]]) -> Example | None:
    """The narrowest label that the file's folders and its name give. They must all agree."""
    named = _from_name(path)
    readings = [(f"its folder {folder!r}", span) for folder, span in ranges]
    readings += [("its name", named.label)] if named else []
    if not readings:
        return None
    narrowest, span = min(reversed(readings), key=lambda reading: reading[1][1] - reading[1][0])
    for source, other in readings:
        # Folders count everyone older than the oldest age that the networks know as that age.
        if not overlap(span, other) and not span[0] > other[1] >= OLDEST:
            raise two_labels(path, (source, span_name(other)), (narrowest, span_name(span)))
    return named or Example(path, span, origin="folder names", label_name=span_name(span))


def _from_folder(folder: Path) -> Iterator[Example]:
    @cache
    def ranges(place: Path) -> list[tuple[str, Span]]:
        return [(part, span) for part in place.relative_to(folder).parts if (span := range_span(part))]

    found = {}
    for path in find_files(folder, is_image_file):
        try:
            found[path] = _from_place(path, ranges(path.parent))
        except ValueError as error:
            if not (named := _from_name(path)):
                raise DataError(f"{path.parent}: {error}. Rename it, or give a table.") from None
            found[path] = named
    if not any(found.values()):
        raise DataError(
            f"{folder} has no labelled photos. Name files age_gender_race_time.jpg, put them in folders with "
            f"the groups' names, such as {', '.join(GROUPS)}, or give the path of a table with the columns "
            "path and age."
        )
    report_unlabelled([path for path, example in found.items() if not example])
    yield from filter(None, found.values())


def find_examples(data: Path) -> Iterator[Example]:
    """The labelled photos in a folder or a table. A folder with FairFace's one table stands for the table.

    Example:
        >>> next(find_examples(Path("fairface/fairface_label_train.csv"))).label
        (50.0, 59.0)
    """
    tables = sorted(data.glob("fairface_label_*.csv")) if data.is_dir() else [data]
    if len(tables) > 1:
        raise DataError(f"{data} has the tables {tables[0].name} and {tables[1].name}. Name one of them.")
    return _from_table(tables[0]) if tables else _from_folder(data)
