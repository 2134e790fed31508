"""The faces of some photos, grouped by person, and the folder that shows them."""

import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from zoo.data.sheets import write_sheet
from zoo.errors import InputError
from zoo.inference.results import Failure, Result
from zoo.model import StrPath
from zoo.progress import track
from zoo.store.folder import require_free
from zoo.store.staging import staged_folder
from zoo.vision.captions import text_strip

TABLE = "faces.csv"
COLUMNS = ("path", "person", "x0", "y0", "x1", "y1", "cluster")
THUMBNAIL = 96  # pixels
_ACROSS, _ON_A_SHEET = 12, 120
_CAPTION, _GAP = 16, 4


@dataclass(frozen=True)
class ClusteredFace:
    """A face's box (x0, y0, x1, y1), and its cluster. Clusters are numbered from 1, the largest first."""

    box: tuple[float, ...]
    cluster: int


@dataclass(frozen=True)
class ClusteredPhoto(Result):
    """A photo's faces, from left to right."""

    faces: list[ClusteredFace]

    def describe(self) -> str:
        """Its faces' clusters."""
        return ", ".join(f"cluster {face.cluster}" for face in self.faces) or "no faces"


class Member(NamedTuple):
    """A face of a cluster: its photo's path, its box, and a small JPEG of it."""

    input: str
    box: tuple[float, ...]
    thumbnail: bytes


def _contact_sheet(faces: Sequence[tuple[int, Member]]) -> Image.Image:
    """Faces, each over the number of its row in the table."""
    height, width = THUMBNAIL + _CAPTION + _GAP, THUMBNAIL + _GAP
    shape = -(-len(faces) // _ACROSS) * height + _GAP, min(len(faces), _ACROSS) * width + _GAP, 3
    sheet = np.full(shape, 255, np.uint8)
    for place, (row, member) in enumerate(faces):
        tile = sheet[_GAP + place // _ACROSS * height :, _GAP + place % _ACROSS * width :]
        tile[:THUMBNAIL, :THUMBNAIL] = np.asarray(Image.open(io.BytesIO(member.thumbnail)))
        caption = text_strip(f"row {row}", _CAPTION, "white")
        tile[THUMBNAIL : THUMBNAIL + _CAPTION, : caption.shape[1]] = caption
    return Image.fromarray(sheet)


@dataclass(frozen=True)
class Clustering:
    """Who seems to be who.

    Attributes:
        photos: For each input in order, its faces with their clusters, or why it could not be read.
        clusters: The faces of cluster 1, 2 and so on, each from its most typical face to its least.
        threshold: The mean score above which two clusters were joined.
    """

    photos: list[ClusteredPhoto | Failure]
    clusters: list[list[Member]]
    threshold: float

    def __repr__(self) -> str:
        return f"<{self.describe()}>"

    def describe(self) -> str:
        """The counts, on one line."""
        sizes = [len(members) for members in self.clusters]
        read = sum(isinstance(photo, ClusteredPhoto) for photo in self.photos)
        alone = sizes.count(1)
        return (
            f"photos: {read:,}, faces: {sum(sizes):,}, clusters of two or more: {len(sizes) - alone:,}, "
            f"faces alone: {alone:,} (threshold {self.threshold:.3f})"
        )

    def _members(self) -> list[tuple[int, Member]]:
        return [(number, member) for number, members in enumerate(self.clusters, 1) for member in members]

    def _sheets(self) -> Iterator[tuple[str, list[tuple[int, Member]]]]:
        """Each contact sheet's name, and its faces with their rows. The table's header is row 1."""
        digits = len(str(sum(len(members) > 1 for members in self.clusters)))

        def title(entry: tuple[int, tuple[int, Member]]) -> str:
            number = entry[1][0]
            return f"cluster-{number:0{digits}}" if len(self.clusters[number - 1]) > 1 else "alone"

        for name, entries in groupby(enumerate(self._members(), 2), title):
            faces = [(row, member) for row, (_, member) in entries]
            for page, start in enumerate(range(0, len(faces), _ON_A_SHEET), 1):
                yield f"{name}{f'-page-{page}' * (page > 1)}.jpg", faces[start : start + _ON_A_SHEET]

    def write(self, folder: StrPath) -> Path:
        """Make a new owner-only folder of contact sheets and a table for `enroll`, whose path is returned."""
        require_free(Path(folder))
        if lost := next((m.input for _, m in self._members() if not os.path.isfile(m.input)), None):
            raise InputError(f"The table names each photo by its path, and {lost} is not a file.")
        # In whole pixels, since a spreadsheet that expects a decimal comma takes 12.5 for a date.
        cells = (
            (os.path.abspath(m.input), None, *map(round, m.box), number) for number, m in self._members()
        )
        rows = (dict(zip(COLUMNS, row, strict=True)) for row in cells)
        with staged_folder(Path(folder).resolve(), private=True) as stage:
            write_sheet(stage / TABLE, COLUMNS, rows)
            for name, faces in track(list(self._sheets()), "Drawing"):
                _contact_sheet(faces).save(stage / name, quality=90)
        return Path(folder, TABLE)
