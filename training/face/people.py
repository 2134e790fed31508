"""FairFace, Families in the Wild and toddlers, with splits that depend on no run and no copy of the data.

A training run may use the part "training" of the first two. "validation" sets thresholds.
The part "test" is scored.
"""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from zoo.data.splits import stable_fraction

Part = Literal["training", "validation", "test"]

CHILDREN = ("aged 0-2", "aged 3-9")
TODDLERS = "aged 1-2, from UTKFace"
_BANDS = {"0-2": CHILDREN[0], "3-9": CHILDREN[1], "03-Sep": CHILDREN[1]}  # the last is a spreadsheet's "3-9"


def _part(name: str, held_out: float) -> Part:
    draw = stable_fraction(name)
    return "test" if draw < held_out else "validation" if draw < 2 * held_out else "training"


def fairface_part(file: str) -> Part:
    """The part of a FairFace photo such as "train/1.jpg": a quarter test, a quarter validate."""
    return _part(f"fairface/{file}", 0.25)


def fiw_part(family: str) -> Part:
    """The part of a family such as "F0001": a fifth test, a fifth validate."""
    return _part(f"fiw/{family}", 0.2)


@dataclass(frozen=True)
class Photos:
    """Photos, each with a number for its person and the name of its group: a slice, or a family."""

    name: str
    paths: list[Path]
    people: np.ndarray
    groups: np.ndarray


def fairface(folder: Path, part: Part, adults: int, children: int) -> Photos:
    """Up to so many faces of each slice: an ethnic group and gender from age 10 up, or a band of children.

    FairFace names no one, and nearly every face is another person, so each photo counts as one.
    """
    slices: dict[str, list[str]] = {}
    with (folder / "fairface_label_train.csv").open(newline="") as table:
        for row in csv.DictReader(table):
            if fairface_part(row["file"]) == part:
                adult = f"{row['race'].replace('_', ' ')}, {row['gender'].lower()}"
                slices.setdefault(_BANDS.get(row["age"], adult), []).append(row["file"])
    chosen = [
        (file, name)
        for name in sorted(slices)
        for file in sorted(slices[name], key=stable_fraction)[: children if name in CHILDREN else adults]
    ]
    paths, groups = [folder / file for file, _ in chosen], np.array([name for _, name in chosen])
    return Photos(f"fairface-{part}", paths, np.arange(len(paths)), groups)


def fiw_members(folder: Path) -> dict[str, Path]:
    """Each person's folder under the name FAMILY-MEMBER: it is that, or the publisher's FAMILY/MEMBER."""
    members = {path.name: path for path in folder.glob("F*-MID*")}
    members |= {f"{path.parent.name}-{path.name}": path for path in folder.glob("F*/MID*")}
    return dict(sorted(members.items()))


def fiw_photos(folder: Path) -> dict[Path, str]:
    """Every photo, with its person's FAMILY-MEMBER."""
    return {path: name for name, own in fiw_members(folder).items() for path in sorted(own.glob("*.jpg"))}


def fiw(folder: Path, part: Part, most: int, families: int | None = None) -> Photos:
    """Up to `most` photos of each person."""
    members = fiw_members(folder)
    names = sorted({name.split("-")[0] for name in members})
    kept = [family for family in names if fiw_part(family) == part][:families]
    rows = [
        (path, person, family)
        for person, name in enumerate(members)
        if (family := name.split("-")[0]) in kept
        for path in sorted(members[name].glob("*.jpg"), key=lambda path: stable_fraction(path.name))[:most]
    ]
    paths, people, groups = zip(*rows, strict=True)
    return Photos(f"fiw-{part}", list(paths), np.array(people), np.array(groups))


def toddlers(folder: Path, part: Part, most: int) -> Photos:
    """UTKFace's children of 1 and 2: sharper and more frontal than FairFace's, and so more alike.

    It names no one, and holds some children more than once.
    """
    young = (path for path in folder.rglob("*.jpg") if path.name.startswith(("1_", "2_")))
    chosen = (path for path in young if _part(f"utkface/{path.name}", 0.5) == part)
    paths = sorted(chosen, key=lambda path: stable_fraction(path.name))[:most]
    return Photos(f"toddlers-{part}", paths, np.arange(len(paths)), np.full(len(paths), TODDLERS))
