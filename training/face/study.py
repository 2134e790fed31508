"""One face model's codes and scores on the sets that calibrate and measure it. Each photo is read once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import tensorflow as tf

from training.face.lfw import Lfw
from training.face.people import CHILDREN, TODDLERS, Part, Photos, fairface, fiw, toddlers
from zoo.data.examples import Example, fingerprints
from zoo.inference.batching import Runner
from zoo.learning.cache import keyed, source_of
from zoo.learning.features import infer
from zoo.metrics.intervals import balanced_threshold
from zoo.progress import track
from zoo.store.folder import WEIGHTS
from zoo.store.staging import staged
from zoo.tasks.face.data import draw_pairs
from zoo.tasks.face.evaluate import right_at
from zoo.tasks.face.model import BACKBONE, TOP, FaceEmbed
from zoo.tasks.face.verification.verifier import Verifier

_FAIRFACE = {"training": (170, 420), "validation": (200, 300), "test": (200, 300)}  # adults, children a slice
_FIW_PHOTOS = 6  # of a person, at most
_TODDLERS = 250


@dataclass(frozen=True)
class Coded(Photos):
    """Photos with a model's code for each, and which of them it accepts."""

    codes: np.ndarray
    usable: np.ndarray


@dataclass(frozen=True)
class Slice:
    """Pairs (n, 2) of rows of a set, under a title. Where the set `names` no one, a few are mislabelled."""

    title: str
    faces: Coded
    pairs: np.ndarray
    names: bool = True

    @property
    def people(self) -> np.ndarray:
        """Each pair's two people."""
        return self.faces.people[self.pairs]


def ring(rows: np.ndarray, most: int) -> np.ndarray:
    """Up to so many distinct pairs: each row with the next, then with the one after that, and so on."""
    steps = range(1, min(-(-most // len(rows)), (len(rows) - 1) // 2) + 1)
    return np.concatenate([np.stack([rows, np.roll(rows, -step)], 1) for step in steps])[:most]


@dataclass
class Study:
    """`data` holds lfw, fairface, fiw and utkface. Caches go in `lfw.work`."""

    model: Verifier
    data: Path
    lfw: Lfw
    _coded: dict[str, Coded] = field(default_factory=dict)
    _vectors: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def pairs_a_slice(self) -> int:
        """An embedder scores a pair in no time; the hybrid runs 32 ConvNets for it."""
        return 60 if self.lfw.quick else 20_000 if isinstance(self.model, FaceEmbed) else 750

    @cached_property
    def _run(self) -> Runner:
        return self.model.runner(self.model.code_graph)

    def cache_file(self, photos: Photos) -> Path:
        """Where these photos' codes are kept, under a name that changes with all that makes them."""
        model, prints = self.model, fingerprints([Example(path, None) for path in photos.paths])
        network = (
            [model.files.get(name) for name in (WEIGHTS, BACKBONE)],
            getattr(model.settings, "pixels", ""),
        )
        made_from = prints, network, tuple(model.framing), type(model).encode, source_of("vision")
        return keyed(self.lfw.work / f"{model.manifest.architecture}-{photos.name}.npz", *made_from)

    def coded(self, photos: Photos) -> Coded:
        """The photos' codes, from the graph that answers users."""
        if photos.name not in self._coded:
            if not (file := self.cache_file(photos)).exists():
                rows = list(track(self.model.rows(photos.paths, self._run), photos.name, len(photos.paths)))
                blank = np.zeros_like(next(row["code"] for row in rows if isinstance(row, dict)))
                codes = [row["code"] if isinstance(row, dict) else blank for row in rows]
                with staged(file) as stage, stage.open("wb") as out:
                    np.savez(out, codes=np.stack(codes), usable=[isinstance(row, dict) for row in rows])
            self._coded[photos.name] = Coded(**vars(photos), **np.load(file))
        return self._coded[photos.name]

    def fairface(self, part: Part) -> Photos:
        """A sample of each slice."""
        return fairface(self.data / "fairface", part, *((5, 5) if self.lfw.quick else _FAIRFACE[part]))

    def fiw(self, part: Part) -> Photos:
        """Whole families."""
        return fiw(self.data / "fiw", part, *((4, 3) if self.lfw.quick else (_FIW_PHOTOS, None)))

    def toddlers(self, part: Part) -> Photos:
        """Toddlers of another source than the one that the crowds come from."""
        return toddlers(self.data / "utkface", part, 5 if self.lfw.quick else _TODDLERS)

    def folds(self, *folds: int) -> Photos:
        """The photos of some of LFW's folds. Each person is a group."""
        rows = np.flatnonzero(np.isin(self.lfw.photo_folds, folds))
        name, people = f"lfw-{'-'.join(map(str, folds))}", self.lfw.people[rows]
        return Photos(name, [self.lfw.photos[row].path for row in rows], people, people)

    def listed(self, *folds: int) -> tuple[Slice, np.ndarray]:
        """The pairs of `pairs.txt` in these folds, and which are of one person."""
        pairs, rows = self.lfw.pairs_of(*folds), np.flatnonzero(np.isin(self.lfw.photo_folds, folds))
        return Slice("LFW", self.coded(self.folds(*folds)), np.searchsorted(rows, pairs.rows)), pairs.same

    def right(self, test: int) -> np.ndarray:
        """Which of a fold's pairs are called correctly at the balanced threshold of the fold before it."""
        (tuning, tuning_same), (final, same) = self.listed(self.lfw.others(test)[1]), self.listed(test)
        return right_at(same, self.scores(final), balanced_threshold(tuning_same, self.scores(tuning)))

    def by_group(self, faces: Coded, share: float = 1.0) -> list[Slice]:
        """Impostor pairs within each of FairFace's slices. Children get more, being the hardest."""
        slices = []
        for name in np.unique(faces.groups).tolist():
            most = round(self.pairs_a_slice * share) * (3 if name in (*CHILDREN, TODDLERS) else 1)
            if len(rows := np.flatnonzero(faces.usable & (faces.groups == name))) > 2:
                slices.append(Slice(name, faces, ring(rows, most), names=False))
        return slices

    def unrelated(self, title: str, faces: Coded) -> Slice:
        """Impostor pairs of two groups: of two of LFW's people, or of two families."""
        rows = np.random.default_rng(0).permutation(np.flatnonzero(faces.usable))
        pairs = ring(rows, self.pairs_a_slice * (10 if isinstance(self.model, FaceEmbed) else 2))
        return Slice(title, faces, pairs[np.not_equal(*faces.groups[pairs].T)])

    def impostors(self, part: Part, lfw: Coded) -> list[Slice]:
        """Every slice in which the false-accept rate is to hold."""
        return [
            *self.by_group(self.coded(self.fairface(part))),
            *self.by_group(self.coded(self.toddlers(part))),
            self.unrelated("LFW", lfw),
            self.unrelated("Families in the Wild, two families", self.coded(self.fiw(part))),
        ]

    def genuine(self, title: str, faces: Coded, rows: np.ndarray) -> Slice:
        """Pairs of one person among these rows."""
        pairs = draw_pairs(faces.people, rows, most=self.pairs_a_slice // 2)
        return Slice(title, faces, pairs.rows[pairs.same])

    def scores(self, part: Slice) -> np.ndarray:
        """The model's present score of each pair; NaN where a photo was refused."""
        model, faces = self.model, part.faces
        if not len(part.pairs):
            return np.zeros(0)
        rows, places = np.unique(part.pairs, return_inverse=True)
        codes, pairs = faces.codes[rows], places.reshape(-1, 2)
        if isinstance(model, FaceEmbed):
            queries, keys = (np.asarray(side(codes)) for side in (model.metric.queries, model.metric.keys))
            lots = np.array_split(pairs, len(pairs) // 10_000 + 1)
            scores = np.concatenate(
                [np.einsum("ij,ij->i", queries[a], keys[b]) for a, b in map(np.transpose, lots)]
            )
        else:
            scores = self._plain_scores(codes, pairs)
            if model.crowding:
                scores = scores - np.asarray(model.crowding.penalties(self.vectors(faces)))[part.pairs].sum(1)
        return np.where(faces.usable[part.pairs].all(axis=1), scores, np.nan)

    def vectors(self, faces: Coded) -> np.ndarray:
        """The hybrid's `crowd_vectors` of these faces."""
        if faces.name not in self._vectors:
            describe = self.model.traced(self.model.crowd_vectors, faces.codes)
            self._vectors[faces.name] = infer(describe, faces.codes, np.arange(len(faces.codes)))
        return self._vectors[faces.name]

    def _score_file(self, codes: np.ndarray, pairs: np.ndarray) -> Path:
        """Where the hybrid's uncorrected scores of these pairs are kept."""
        networks = [self.model.files.get(name) for name in (WEIGHTS, TOP)]
        return keyed(self.lfw.work / "scores.npy", codes, pairs, networks, type(self.model).compare)

    def _plain_scores(self, codes: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        if not (file := self._score_file(codes, pairs)).exists():
            scores = infer(lambda lot: self._uncorrected(*codes[lot.T]), pairs, np.arange(len(pairs)), 4)
            with staged(file) as stage, stage.open("wb") as out:
                np.save(out, scores)
        return np.load(file)

    @cached_property
    def _uncorrected(self) -> Callable[[np.ndarray, np.ndarray], tf.Tensor]:
        """Traced once for all slices."""
        (model := self.model.copy()).use_crowding(None)
        codes = np.asarray(model.encode(np.zeros((1, model.framing.side, model.framing.side, 3), np.uint8)))
        return model.traced(model.compare, codes, codes)
