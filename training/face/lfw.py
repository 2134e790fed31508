"""LFW's photos, people, pairs and folds, and the words that the cards share."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from zoo.data.examples import Example
from zoo.gallery.people import person_numbers
from zoo.learning.prepare import prepare
from zoo.store.manifest import Terms
from zoo.tasks.face.data import Pairs, face_photos, labelled_pairs
from zoo.tasks.face.verification.verifier import MIN_FACE, Verifier

TERMS = Terms(
    licence="LicenseRef-NonCommercial-Research",
    text="Trained on LFW, which states no licence, and on Families in the Wild, which is for non-commercial "
    "research. The weights are for non-commercial research only.",
)
LIMITS = [
    "Not for access control, policing or any decision about a person. It does not detect a photo of a photo.",
    "The false-accept rate is set for unrelated people. Relatives are accepted more often, and young "
    "children are recognised less often than adults: see the figures.",
    "Error rates with other cameras may be higher: measure them with zoo evaluate, and reset the threshold "
    "with zoo finetune --calibrate-only.",
    f"Faces under about {MIN_FACE} pixels, many profiles and most covered faces are not found.",
]
DATA = [
    "LFW (Huang, Ramesh, Berg and Learned-Miller, 2007). No person is in two folds. The shipped weights "
    "used a lossily re-encoded part of it: every photo in pairs.txt, and up to 40 of each of those people.",
    "Families in the Wild (Robinson et al., 2016), split by family: three fifths train. People who seemed to "
    "be in LFW too were dropped (model-labelled; some may remain).",
    "FairFace (Karkkainen and Joo, WACV 2021, CC BY 4.0) names no one: half of our 40,000 faces train, each "
    "as a person of its own.",
    "Faces are aligned by our detector's five landmarks.",
]


class Crops(NamedTuple):
    """A crop for every photo, made by the serving graph, and which photos that graph accepts."""

    pixels: np.ndarray
    usable: np.ndarray


@dataclass(frozen=True)
class Lfw:
    """Folds count from 0. With one fold as the test, the one before it validates and the rest train."""

    work: Path
    quick: bool
    photos: list[Example]
    photo_folds: np.ndarray
    pairs: Pairs

    @classmethod
    def read(cls, folder: Path, work: Path, quick: bool) -> Self:
        """The data set; for a quick run, the photos of twelve pairs in each of four folds."""
        fold_of, fold = {}, -1
        for fields in map(str.split, (folder / "people.txt").read_text().splitlines()[1:]):
            fold += len(fields) == 1
            fold_of[fields[0] if fields else ""] = fold
        listed = labelled_pairs(folder / "pairs.txt")
        pairs = listed.pairs.where(np.arange(0, 2400, 50)) if quick else listed.pairs
        paired = [listed.photos[row] for row in np.unique(pairs.rows).tolist()]
        photos = paired if quick else [photo for photo in face_photos(folder) if photo.person in fold_of]
        places = {photo.path: place for place, photo in enumerate(photos)}
        rows = np.array([[places[listed.photos[row].path] for row in pair] for pair in pairs.rows.tolist()])
        return cls(
            work, quick, photos, np.array([fold_of[str(p.person)] for p in photos]), Pairs(rows, pairs.same)
        )

    @property
    def people(self) -> np.ndarray:
        """A number for each photo's person."""
        return person_numbers(self.photos)

    @property
    def pair_folds(self) -> np.ndarray:
        """Each pair's fold."""
        return self.photo_folds[self.pairs.rows[:, 0]]

    @property
    def last_fold(self) -> int:
        """The shipped models' test fold."""
        return int(self.photo_folds.max())

    def others(self, test: int) -> tuple[list[int], int]:
        """The training folds and the validation fold."""
        *training, validation = np.roll(np.arange(self.last_fold + 1), -test - 1)[:-1].tolist()
        return training, validation

    def rows(self, crops: Crops, *folds: int) -> np.ndarray:
        """The usable photos of these folds."""
        return np.flatnonzero(crops.usable & np.isin(self.photo_folds, folds))

    def pairs_of(self, *folds: int) -> Pairs:
        """The pairs of these folds."""
        return self.pairs.where(np.isin(self.pair_folds, folds))

    def crops(self, model: Verifier, name: str) -> Crops:
        """The model's crops, cached under this name."""
        prepared, usable = prepare(
            model, [photo.path for photo in self.photos], self.work / name, model.crop_graph
        )
        return Crops(prepared["inputs"], usable)
