"""Pairs of photos: a table, LFW's `pairs.txt`, or pairs drawn from photos of known people."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from zoo.data.examples import Example, labelled_rows, read_examples, report_labels
from zoo.data.tables import HeaderError, TableRow, plain_code, read_table
from zoo.data.text import read_text, table_texts
from zoo.errors import DataError
from zoo.gallery.people import named, people_files, person_numbers
from zoo.model import StrPath
from zoo.tasks.face.verification.boxes import people_in_table
from zoo.vision.files import is_image_file

MOST_PAIRS = 3000  # of each kind, where pairs are drawn
_SIDES = {
    "a": ("a", "patha", "imagea", "photoa", "filea", "image1", "img1", "path1", "file1", "filex"),
    "b": ("b", "pathb", "imageb", "photob", "fileb", "image2", "img2", "path2", "file2", "filey"),
}
_SAME = dict.fromkeys(("1", "true", "yes", "y", "same", "match", "genuine"), True)
_SAME |= dict.fromkeys(("0", "-1", "false", "no", "n", "different", "mismatch", "impostor"), False)
_KINDS = ("two people", "one person")
_WANTED = "same is 1 or 0, yes or no"


class Pairs(NamedTuple):
    """Row numbers (n, 2) of photos, and whether each pair is of one person."""

    rows: np.ndarray
    same: np.ndarray

    def where(self, chosen: np.ndarray) -> "Pairs":
        """Some of the pairs."""
        return Pairs(self.rows[chosen], self.same[chosen])


@dataclass(frozen=True)
class PairSet:
    """Photos, labelled pairs of them and, for LFW, each pair's fold."""

    photos: list[Example]
    pairs: Pairs
    folds: np.ndarray | None = None

    @classmethod
    def listed(cls, pairs: Sequence[tuple[Example, Example, bool]], folds: np.ndarray | None = None) -> Self:
        """The set of these pairs, with each photo once."""
        photos = {photo.path: photo for a, b, _ in pairs for photo in (a, b)}
        places = {path: place for place, path in enumerate(photos)}
        rows = np.array([(places[a.path], places[b.path]) for a, b, _ in pairs])
        return cls(list(photos.values()), Pairs(rows, np.array([same for *_, same in pairs])), folds)


def draw_pairs(people: np.ndarray, rows: np.ndarray, seed: int = 0, most: int = MOST_PAIRS) -> Pairs:
    """Pairs among `rows`, as many of two people as of one. Each photo meets at most three of its person."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(rows)
    order = order[np.argsort(people[order], kind="stable")]
    near = np.concatenate([np.stack([order[:-step], order[step:]], 1) for step in (1, 2, 3)])
    genuine = rng.permutation(near[people[near[:, 0]] == people[near[:, 1]]])[:most]
    drawn = np.unique(np.sort(rng.choice(rows, (20 * len(genuine), 2)), axis=1), axis=0)
    impostors = rng.permutation(drawn[people[drawn[:, 0]] != people[drawn[:, 1]]])[: len(genuine)]
    return Pairs(
        np.concatenate([genuine, impostors]), np.arange(len(genuine) + len(impostors)) < len(genuine)
    )


def with_public_name(photo: Example) -> Example:
    """An LFW photo with the name that it has in every copy of the set; any other as it is."""
    is_lfw = photo.path.stem[:-4] == f"{photo.path.parent.name}_" and photo.path.stem[-4:].isdigit()
    return replace(photo, public_id=f"lfw/{photo.path.stem}") if is_lfw else photo


def _celeba(file: Path) -> Iterator[tuple[Path, str]]:
    folders = [file.parent / name for name in ("img_align_celeba", "../Img/img_align_celeba", "img_celeba")]
    images = next(filter(Path.is_dir, folders), file.parent)
    for fields in filter(None, map(str.split, read_text(file).splitlines())):
        if len(fields) != 2:
            raise DataError(f"{file} must have a file name and a person's number on each line.")
        yield images / fields[0], fields[1]


def face_photos(data: Path) -> Iterable[Example]:
    """Photos of known people: a folder a person, a table of path and person, or CelebA's identity file."""
    if data.name.casefold() == "identity_celeba.txt":
        return named(_celeba(data))
    return map(
        with_public_name, people_files(data, is_image_file) if data.is_dir() else people_in_table(data)
    )


def _lfw(file: Path, lines: list[list[str]]) -> PairSet:
    """The images are in the file's folder, or in `lfw` below it."""
    root = file.parent / "lfw" if (file.parent / "lfw").is_dir() else file.parent

    def photo(name: str, number: str) -> Example:
        return with_public_name(Example(root / name / f"{name}_{number.zfill(4)}.jpg", name, name))

    header, *rows = lines
    if not rows or any(len(row) not in (3, 4) for row in rows):
        raise DataError(f"{file} is not LFW's pairs file: a line is NAME 1 2, or NAME 1 OTHER 2.")
    pairs = [(photo(*r[:2]), photo(r[0] if len(r) == 3 else r[2], r[-1]), len(r) == 3) for r in rows]
    return PairSet.listed(
        pairs, np.arange(len(rows)) // (2 * int(header[1]) or 1) if len(header) == 2 else None
    )


def pairs_to_verify(table: StrPath) -> list[tuple[Path, Path]]:
    """The pairs in a table with the columns a and b. A missing file spoils only its own pair."""
    rows = read_table(Path(table), _SIDES, required=("a", "b"))
    if not rows:
        raise DataError(f"{table} has no pairs.")
    return [(row.file("a", must_exist=False), row.file("b", must_exist=False)) for row in rows]


def _labelled(row: TableRow) -> tuple[Example, Example, bool]:
    written = row.cells["same"]
    if (same := _SAME.get(plain_code(written).casefold())) is None:
        raise row.error(f"{_WANTED}; got {written!r}")
    a, b = (with_public_name(Example(row.file(side), None)) for side in "ab")
    return a, b, same


def _from_rows(rows: list[TableRow]) -> PairSet:
    pairs = [_labelled(row) for row in rows]
    first: dict[frozenset[Path], tuple[int, bool]] = {}
    for row, (a, b, same) in zip(rows, pairs, strict=True):
        line, earlier = first.setdefault(frozenset((a.path, b.path)), (row.line, same))
        if earlier != same:
            raise row.error(
                f"{a.path} and {b.path} are {_KINDS[same]} here, and {_KINDS[earlier]} on line {line}"
            )
    return PairSet.listed(pairs)


def _listed_pairs(file: Path) -> PairSet | None:
    text, separator = next(table_texts(file), ("", None))
    lines = [] if separator else [line.split() for line in text.splitlines() if line.strip()]
    if lines and len(lines[0]) <= 2 and "".join(lines[0]).isdecimal():
        listed, origin = _lfw(file, lines), "the names on each line"
    else:
        columns = {**_SIDES, "same": ("same", "issame", "label", "match", "decision")}
        try:
            rows = labelled_rows(read_table(file, columns, ("a", "b", "same")), "same", _WANTED)
        except HeaderError:
            return None
        if not rows:
            raise DataError(f"{file} has no pairs.")
        listed, origin = _from_rows(rows), rows[0].origin("same")
    same = listed.pairs.same.tolist()
    report_labels(file, (_KINDS[value] for value in same), [origin] * len(same), "pairs")
    return listed


def labelled_pairs(data: StrPath) -> PairSet:
    """The pairs that a file lists, or else pairs drawn from the photos of `face_photos`."""
    if Path(data).is_file() and (listed := _listed_pairs(Path(data))):
        return listed
    try:
        photos = read_examples(data, face_photos)
    except HeaderError as error:
        raise DataError(f"{data} needs the columns a, b and same, or path and person.") from error
    pairs = draw_pairs(person_numbers(photos), np.arange(len(photos)))
    if pairs.same.all():
        raise DataError(f"{data} needs two people, and two photos of one of them.")
    return PairSet(photos, pairs)
