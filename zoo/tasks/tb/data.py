"""Labelled chest films: the NLM layouts, a folder a class, or a table; and films with lung masks."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from zoo.data.examples import PATH_COLUMN, PERSON_COLUMN, Example, report_unlabelled
from zoo.data.paths import find_files
from zoo.data.tables import read_table, simplify
from zoo.errors import DataError
from zoo.tasks.tb.films.nlm import NlmRecords, describe
from zoo.vision.files import is_image_file, patient_key

_TB = "tb tuberculosis ptb positive pos tbpositive yes y true 1"
_NOT_TB = (
    "nottb notb nontb nottuberculosis notuberculosis normal healthy negative neg tbnegative no n false 0"
)
_LABELS = dict.fromkeys(_TB.split(), 1) | dict.fromkeys(_NOT_TB.split(), 0)
_MASK_FOLDER = re.compile(r"(manual|left|right|lung)?masks?")
_MASK_ENDING = re.compile(r"[_ -]mask$", re.IGNORECASE)
_COLUMNS = {
    "path": (*PATH_COLUMN, "film"),
    "person": PERSON_COLUMN,
    "site": ("site", "hospital", "clinic"),
    "sex": ("sex", "gender"),
    "age": ("age", "ageyears"),
}
_LABEL_COLUMN = ("label", "tb", "tuberculosis", "class", "diagnosis", "target", "result")


def _label(text: str) -> int | None:
    """1 for TB and 0 for none. A sign is kept apart from the letters: "TB-" is not "TB"."""
    spelt = re.sub(r"^([01])[.,]0+$", r"\1", text.strip())
    if re.search(r"[?/<>]|^[-\u2212]\d|\d[.,]\d", spelt):
        return None
    spelt = re.sub(r"\(?\+(ve)?\)?$", "positive", re.sub(r"\(?[-\u2212\u2013](ve)?\)?$", "negative", spelt))
    return _LABELS.get(simplify(spelt))


def _classes(folders: tuple[str, ...]) -> list[int]:
    """The labels that folder names give, outermost first. Below a named class, 0 and 1 only number things."""
    labelled = [(part, label) for part in folders if (label := _label(part)) is not None]
    return [label for part, label in labelled if not part.isdigit()] or [label for _, label in labelled[:1]]


def _is_mask(path: Path, folder: Path) -> bool:
    in_masks = any(_MASK_FOLDER.fullmatch(simplify(part)) for part in path.relative_to(folder).parts[:-1])
    return in_masks or bool(_MASK_ENDING.search(path.stem))


def _with_patient(example: Example) -> Example:
    return example if example.person else replace(example, person=patient_key(example.path))


def _from_table(table: Path, column: str, spellings: tuple[str, ...]) -> Iterator[Example]:
    records = NlmRecords()
    for row in read_table(table, {**_COLUMNS, column: spellings}, required=("path", column)):
        label = (row.file("mask"),) if column == "mask" else _label(row.cells[column])
        if label is None:
            raise row.error(f"a label is tb or not_tb (or 1 and 0, yes and no); got {row.cells[column]!r}")
        known = records.example(path := row.file("path")) or Example(path, None)
        given = describe(*(row.cells.get(name, "") for name in ("site", "sex", "age")))
        person = row.cells.get("person", "").casefold() or known.person
        yield _with_patient(Example(path, label, person, known.attributes | given, known.public_id))


def labelled_films(data: Path) -> Iterator[Example]:
    """Films labelled 1 for TB and 0 for none."""
    if not data.is_dir():
        yield from _from_table(data, "label", _LABEL_COLUMN)
        return
    records, unlabelled, any_found = NlmRecords(), [], False
    for path in find_files(data, lambda file: is_image_file(file) and not _is_mask(file, data)):
        named = records.example(path)
        classes = _classes(path.relative_to(data).parts[:-1])
        # A data set's own folder is often called "tb", so an NLM name, then the innermost class, decides.
        if named or classes:
            any_found = True
            yield _with_patient(named or Example(path, classes[-1]))
        else:
            unlabelled.append(path)
    if not any_found:
        raise DataError(
            f"{data} has no labelled films. Put them in folders named tb and not_tb, keep the NLM's file "
            "names, or give the path of a table with the columns path and label."
        )
    report_unlabelled(unlabelled)


def masked_films(data: Path) -> Iterator[Example]:
    """Films labelled with the files of their lung mask: one for both lungs, or one for each."""
    if not data.is_dir():
        yield from _from_table(data, "mask", ("mask", "maskpath", "maskfile", "lungmask"))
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
    records = NlmRecords()
    for name in (name for name in films if name in masks):
        film, *others = films[name]
        if others:
            raise DataError(f"{film} and {others[0]} would share a mask. Rename one, or give a table.")
        yield _with_patient(replace(records.example(film) or Example(film, None), label=tuple(masks[name])))
    report_unlabelled([paths[0] for name, paths in films.items() if name not in masks])
