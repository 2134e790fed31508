"""Labelled examples, and the fingerprints that tell whether a model has trained on them."""

import hashlib
import logging
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from zoo.data.tables import TableRow
from zoo.errors import DataError
from zoo.progress import track

log = logging.getLogger(__name__)

MAX_EXAMPLES = 500_000
_LABELS_SHOWN = 40
_BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null"})
PATH_COLUMN = (
    "path",
    "filepath",
    "imagepath",
    "imgpath",
    "file",
    "filename",
    "image",
    "imagefile",
    "imagename",
    "img",
    "photo",
)
PERSON_COLUMN = ("patient", "patientid", "person", "personid", "subject", "subjectid", "identity")


@dataclass(frozen=True)
class Region:
    """A box in an image file: x0, y0, x1, y1, in pixels of the upright image."""

    path: Path
    box: tuple[float, ...]

    def __str__(self) -> str:
        return f"{self.path} at {' '.join(f'{edge:g}' for edge in self.box)}"


@dataclass(frozen=True)
class Example:
    """One labelled file."""

    path: Path
    label: Any
    person: str | None = None
    attributes: dict[str, str] = field(default_factory=dict)  # figures are also given by these
    public_id: str | None = None  # its name in a public data set, which survives re-encoding
    origin: str = field(default="", compare=False)  # where the label was read, such as "file names"
    label_name: str = field(default="", compare=False)  # what it is counted under, if not the label itself
    box: tuple[float, ...] | None = None  # of the face that is meant, where the image has several

    @property
    def source(self) -> Path | Region:
        """What a model reads."""
        return Region(self.path, self.box) if self.box else self.path


def _counted(counts: Counter[str]) -> str:
    def in_order(name: str) -> tuple[int, str]:
        number = re.match(r"\d{1,9}", name)
        return int(number[0]) if number else 0, name

    return ", ".join(f"{name} ({counts[name]:,})" for name in sorted(counts, key=in_order))


def report_labels(data: Path, labels: Iterable[str], origins: Iterable[str], what: str = "examples") -> None:
    """Log how many examples each label has and where the labels were read, so that a misreading shows."""
    counts = Counter(labels)
    if len(counts) <= _LABELS_SHOWN:
        listed = _counted(counts)
    else:
        ranked, half = counts.most_common(), _LABELS_SHOWN // 4
        most, fewest = (_counted(Counter(dict(part))) for part in (ranked[:half], ranked[-half:]))
        listed = f"{len(counts):,} labels. Most: {most}. Fewest: {fewest}"
    log.info("%s %s in %s: %s.", f"{counts.total():,}", what, data, listed)
    log.info("The labels come from %s.", _counted(Counter(origins)))


def name_key(name: str) -> str:
    """What spellings of a name or a label share: they may differ in case, accents' encoding and spaces."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def person_in(row: TableRow) -> str | None:
    """The `name_key` of the person that a row names, if any."""
    return name_key(row.cells.get("person", "")) or None


def read_examples(source: str | os.PathLike[str], find: Callable[[Path], Iterable[Example]]) -> list[Example]:
    """What `find` gives, each file once, counted in the log.

    Raises if there are none, too many, or two labels for a file.
    """
    if not os.path.exists(source):
        raise DataError(f"{os.fspath(source)} does not exist.")
    unique: dict[Path | Region, Example] = {}
    for example in track(find(data := Path(source)), "Reading labels"):
        if (first := unique.setdefault(example.source, example)).label != example.label:
            both = [e.label_name or e.label for e in (first, example)]
            both = both if both[0] != both[1] else [first.label, example.label]
            raise DataError(f"{data} gives {example.source} two different labels: {both[0]} and {both[1]}.")
        if len(unique) > MAX_EXAMPLES:
            raise DataError(f"{data} has more than {MAX_EXAMPLES:,} examples.")
    if not unique:
        raise DataError(f"{data} has no labelled examples.")
    examples, usual = list(unique.values()), "folder and file names" if data.is_dir() else "the table"
    report_labels(
        data, (e.label_name or str(e.label) for e in examples), (e.origin or usual for e in examples)
    )
    return examples


def report_unlabelled(files: Sequence[Path]) -> None:
    """Say which files of a data folder are left out."""
    if files:
        log.warning("Left out %d file(s) with no label, such as %s.", len(files), files[0])


def report_overruled(files: Sequence[Path]) -> None:
    """Say for which files a table corrects the label in the name."""
    if files:
        log.warning(
            "The table overrules the label in the names of %d file(s), such as %s.", len(files), files[0]
        )


def two_labels(file: Path, first: tuple[str, str], second: tuple[str, str]) -> DataError:
    """The error for a file that two sources label differently. Each is where it was read, and the label."""
    return DataError(
        f"{file} has two labels: {first[0]} says {first[1]}, and {second[0]} says {second[1]}. Move or "
        "rename it, or give a table of paths and labels, which overrules both."
    )


def labelled_rows(
    rows: list[TableRow], column: str, wanted: str, blanks: Set[str] = _BLANKS
) -> list[TableRow]:
    """The rows that have a label. The others are reported; if all lack one, `wanted` says what it is."""
    kept = [row for row in rows if row.cells[column].casefold() not in blanks]
    if rows and not kept:
        raise rows[0].error(f"{wanted}; no row has one")
    if left := [row.line for row in rows if row.cells[column].casefold() in blanks]:
        log.warning(
            "Left out %d row(s) of %s with no label, such as line %d.", len(left), rows[0].table, left[0]
        )
    return kept


def fingerprints(examples: Sequence[Example]) -> np.ndarray:
    """For each example, 64-bit hashes of its content and of its public name: shape (n, 2)."""
    digests = []
    for example in track(examples, "Checking for copies"):
        try:
            with example.path.open("rb") as file:
                content = hashlib.file_digest(file, "sha256").digest()
        except OSError:  # reading it for the model will say why
            content = hashlib.sha256(bytes(example.path)).digest()
        if example.box:
            content = hashlib.sha256(content + repr([round(edge) for edge in example.box]).encode()).digest()
        name = hashlib.sha256(example.public_id.encode()).digest() if example.public_id else content
        digests.append(content[:8] + name[:8])
    return np.frombuffer(b"".join(digests), "<u8").reshape(-1, 2)


def pack_seen(*prints: np.ndarray) -> bytes:
    """A set of fingerprints, as stored in a model folder."""
    joined = np.concatenate([np.empty(0, np.uint64), *(part.ravel() for part in prints)])
    return save({"fingerprints": np.unique(joined)})


def unpack_seen(content: bytes) -> np.ndarray:
    """The fingerprints that `pack_seen` stored."""
    return load(content)["fingerprints"]
