"""Shapes labelled with a person and an expression: BU-3DFE's names, IMM's, a folder a person, or a table."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from zoo.data.examples import PATH_COLUMN, PERSON_COLUMN, Example, report_unlabelled
from zoo.data.paths import find_files
from zoo.data.tables import read_table
from zoo.errors import DataError, InputError
from zoo.gallery.people import named, people_files, person_numbers
from zoo.metrics.evaluation import report_failures
from zoo.progress import track
from zoo.tasks.expression.architecture import NEUTRAL, OTHER
from zoo.tasks.expression.fitting.kernel_model import Labelled
from zoo.tasks.expression.scans.registrar import Registrar, in_order
from zoo.tasks.expression.shapes.files import is_shape_file, read_shape

MAX_NUMBERS, MAX_SHAPES = 500_000_000, 10_000
EMOTIONS = ("angry", "disgust", "fear", "happy", "sad", "surprise")

_BU3DFE = re.compile(r"([FM]\d{4})_(NE|AN|DI|FE|HA|SA|SU)0\d", re.IGNORECASE)
_IMM = re.compile(r"(\d\d)-([1-6])[mf]", re.IGNORECASE)
_IMM_KINDS = (NEUTRAL, "happy", "turned", "turned", NEUTRAL, OTHER)
_WORDS = {"neutral": NEUTRAL, "neutre": NEUTRAL, "rest": NEUTRAL, "anger": "angry", "smile": "happy"}
_WORDS |= {"happiness": "happy", "sadness": "sad", "surprised": "surprise"} | {
    name: name for name in EMOTIONS
}


def _expression(text: str, person: str) -> str:
    words = re.findall(
        r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold().replace(person.casefold(), " ")
    )
    return next((_WORDS[word] for word in words if word in _WORDS), " ".join(words) or OTHER)


def _from_name(path: Path) -> Example | None:
    if match := _BU3DFE.match(path.stem):
        label = next(name for name in (NEUTRAL, *EMOTIONS) if name.startswith(match[2].lower()))
        return Example(path, label, match[1].upper())
    match = _IMM.fullmatch(path.stem)
    return Example(path, _IMM_KINDS[int(match[2]) - 1], match[1]) if match else None


def _from_table(table: Path) -> Iterator[Example]:
    columns = {
        "path": PATH_COLUMN,
        "person": (*PERSON_COLUMN, "name"),
        "expression": ("expression", "emotion"),
    }
    rows = read_table(table, columns, required=("path", "person"))
    for row, example in zip(
        rows, named((row.file("path"), row.cells["person"]) for row in rows), strict=True
    ):
        if not example.person:
            raise row.error("the person is missing")
        written = row.cells.get("expression")
        yield replace(
            example,
            label=_expression(written, "\0") if written else _expression(example.path.stem, example.label),
        )


def labelled_shapes(data: Path) -> Iterator[Example]:
    """Shape files with their person, and their expression as the label."""
    if not data.is_dir():
        yield from _from_table(data)
        return
    found = {path: _from_name(path) for path in find_files(data, is_shape_file)}
    if any(found.values()):
        report_unlabelled([path for path, example in found.items() if not example])
        yield from filter(None, found.values())
        return
    for example in people_files(data, is_shape_file):
        inside = example.path.relative_to(data).with_suffix("").parts[1:]
        yield replace(example, label=_expression(" ".join(inside), example.label))


def correspond(examples: Sequence[Example]) -> bool:
    """Whether most shapes have the same points in the same order, by a few of them. Raw scans do not."""
    shapes = []
    for example in examples[:: 1 + len(examples) // 7]:
        with suppress(InputError):
            if (shape := read_shape(example.path)).is_soup:
                return False
            shapes.append(shape.points)
    agreeing = [sum(a.shape == b.shape and in_order(a, b) for b in shapes) for a in shapes[:3]]
    return 2 * max(agreeing, default=1) > len(shapes)


def load_shapes(
    examples: Sequence[Example], registrar: Registrar | None = None
) -> tuple[Labelled, list[Example]]:
    """The whole shapes of the people who have a neutral one, and their examples. `registrar` takes scans."""
    read = registrar.open if registrar else read_shape
    if len(examples) > MAX_SHAPES:
        raise DataError(f"Up to {MAX_SHAPES:,} shapes can be used at once; got {len(examples):,}.")
    shapes: dict[int, np.ndarray] = {}
    errors = []
    for row, example in enumerate(track(examples, "Reading")):
        try:
            shapes[row] = read(example.path).points.astype(np.float32)
            if len(examples) * shapes[row].size > MAX_NUMBERS:
                raise DataError(
                    f"The shapes hold more than {MAX_NUMBERS:,} coordinates. Use fewer, or coarser ones."
                )
            if not np.isfinite(shapes[row]).all() or (~shapes[row].any(axis=1)).sum() > 1:
                del shapes[row]
                raise InputError("it has missing points")
        except InputError as error:
            errors.append(f"Left out {example.path}: {error}.")
    forms = Counter(shape.shape for shape in shapes.values())
    if len(forms) > 1:
        odd = next(row for row, shape in shapes.items() if shape.shape == forms.most_common()[-1][0])
        raise DataError(
            f"{examples[odd].path} has the form {shapes[odd].shape}, and most have "
            f"{forms.most_common()[0][0]}. The shapes need point correspondence: the same points in the "
            "same order."
        )
    rested = {examples[row].person for row in shapes if examples[row].label == NEUTRAL}
    others = {examples[row].person for row in shapes} - rested
    report_failures(
        [*errors, *(f"Left out {person}, who has no neutral shape." for person in sorted(map(str, others)))]
    )
    rows = [row for row in shapes if examples[row].person in rested]
    kept = [examples[row] for row in rows]
    if len({example.person for example in kept if example.label != NEUTRAL}) < 2:
        raise DataError(
            'This takes two people who each have a neutral shape and another. Put "neutral" in the name of '
            "each one's neutral file, or give a table of path, person and expression."
        )
    common = {label for label, count in Counter(e.label for e in kept).most_common(20) if count > 1} | {
        NEUTRAL
    }
    labels = np.array([example.label if example.label in common else OTHER for example in kept])
    return Labelled(np.stack([shapes.pop(row) for row in rows]), person_numbers(kept), labels), kept
