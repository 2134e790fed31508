"""Generated people and expressions, from ICT-FaceKit's face model. Lengths are centimetres."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from zoo.ops.procrustes import align
from zoo.tasks.expression.architecture import NEUTRAL, OTHER
from zoo.tasks.expression.fitting.kernel_model import Labelled
from zoo.tasks.expression.scans.template import Template
from zoo.tasks.expression.shapes.files import read_shape

FACE_POINTS, FULL_POINTS = 6706, 26719
TRAINING_SEED, TEST_SEED = 1, 2
INTENSITIES = (0.25, 0.5, 0.75, 1.0)
NOISE = 0.02  # of each coordinate
# Each emotion's action units at full intensity, on both sides of the face.
EMOTIONS = {
    "angry": "browDown 1 eyeSquint .6 eyeWide .3 mouthPress .8 mouthRollLower .3 jawForward .2 noseSneer .3",
    "disgust": "noseSneer 1 mouthUpperUp .8 mouthFrown .4 mouthLowerDown .4 browDown .5 eyeSquint .4",
    "fear": "browInnerUp .9 browOuterUp .4 browDown .4 eyeWide .8 mouthStretch .8 "
    "jawOpen .3 mouthLowerDown .3",
    "happy": "mouthSmile 1 cheekSquint .6 cheekRaiser .5 mouthDimple .2 "
    "jawOpen .15 eyeSquint .3 mouthUpperUp .3",
    "sad": "browInnerUp .9 browDown .4 mouthFrown .9 mouthShrugLower .5 eyeBlink .15",
    "surprise": "browInnerUp .9 browOuterUp .9 eyeWide .9 jawOpen .7",
}
_STARTS = ("jawOpen .4", "jawOpen .9", EMOTIONS["happy"])


def _strengths(text: str) -> dict[str, float]:
    words = text.split()
    return dict(zip(words[::2], map(float, words[1::2]), strict=True))


def _triangles(folder: Path, points: int) -> np.ndarray:
    """The generic mesh's triangles among its first `points`."""
    shape = read_shape(folder / "generic_neutral_mesh.obj")
    mesh = shape.mesh()
    assert mesh and np.array_equal(mesh.points, shape.points)
    return mesh.triangles[mesh.triangles.max(axis=1) < points]


@dataclass(frozen=True)
class FaceKit:
    """The generic face, and the offsets of its identity modes and its action units."""

    generic: np.ndarray
    identities: np.ndarray
    units: np.ndarray
    unit_names: list[str]
    landmarks: list[int]  # none for a copy that lacks vertex_indices.json
    triangles: np.ndarray

    @classmethod
    def read(cls, folder: Path, points: int = FACE_POINTS) -> Self:
        """The first `points` of the meshes in the folder FaceXModel."""
        meshes = {f.stem: np.float32(read_shape(f).points[:points]) for f in sorted(folder.glob("*.obj"))}
        generic = np.asarray(meshes.pop("generic_neutral_mesh"))
        names = [name for name in meshes if not name.startswith("identity")]
        identities = np.stack([mesh - generic for name, mesh in meshes.items() if name not in names])
        units, indices = np.stack([meshes[name] - generic for name in names]), folder / "vertex_indices.json"
        landmarks = json.loads(indices.read_text())["idx_to_landmark_verts"] if indices.exists() else []
        return cls(generic, identities, units, names, landmarks, _triangles(folder, points))

    def mix(self, rng: Generator, count: int, most: float) -> np.ndarray:
        """Some action units at random."""
        return rng.permutation(np.arange(len(self.units)) < count) * rng.uniform(
            0.2 * most, most, len(self.units)
        )

    def amounts(self, strengths: Mapping[str, float]) -> np.ndarray:
        """These action units, on both sides of the face."""
        return np.array([strengths.get(name.split("_")[0], 0) for name in self.unit_names])

    def template(self, mean: np.ndarray) -> Template:
        """The face model as it is fitted to scans, in the frame of a shape model's `mean` (points, 3)."""
        pose = align(self.generic[None], mean[None], np.ones((1, len(mean), 1), np.float32))
        modes = np.concatenate([self.identities, self.units]) @ pose.matrix[0].numpy()
        starts = np.stack([self.amounts(_strengths(words)) for words in _STARTS])
        return Template(
            pose.apply(self.generic[None])[0].numpy(),
            np.ascontiguousarray(modes.transpose(1, 2, 0)),
            starts,
            self.triangles,
        )

    def habit(self, emotion: str, rng: Generator) -> np.ndarray:
        """One person's way of making an emotion: other strengths, lopsided, with units of their own."""
        strengths = {unit: n * rng.lognormal(0, 0.3) for unit, n in _strengths(EMOTIONS[emotion]).items()}
        usual = self.amounts(strengths)
        return (usual * rng.lognormal(0, 0.12, len(usual)) + self.mix(rng, 3, 0.25)).clip(0, 1.2)

    def faces(self, count: int, rng: Generator) -> np.ndarray:
        """New people's neutral faces."""
        weights = rng.standard_normal((count, len(self.identities)), np.float32)
        return self.generic + np.tensordot(weights, self.identities, 1)

    def posed(self, neutral: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """The face with these action units, scaled to its proportions. The skull stays where it is."""
        proportions = neutral.std(axis=0) / self.generic.std(axis=0)
        return neutral + np.tensordot(amounts.astype(np.float32), self.units, 1) * proportions

    def scan(self, neutral: np.ndarray, amounts: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """The face with these action units, in some pose and with noise; and its neutral in that pose."""
        turn = Rotation.from_rotvec(rng.normal(0, 0.2, 3)).as_matrix().astype(np.float32)
        noise = NOISE * rng.standard_normal(neutral.shape, np.float32)
        shift = rng.normal(0, 5, 3).astype(np.float32)
        return (self.posed(neutral, amounts) + noise) @ turn + shift, neutral @ turn + shift

    def expression(self, rng: Generator) -> tuple[str, np.ndarray]:
        """A label and its action units: an emotion at some intensity or, one time in three, a mix."""
        if rng.random() < 1 / 3:
            return OTHER, self.mix(rng, int(rng.integers(1, 12)), 1.0)
        emotion = str(rng.choice(list(EMOTIONS)))
        return emotion, rng.choice(INTENSITIES) * self.habit(emotion, rng)

    def _poses(self, rng: Generator, complete: bool) -> Iterator[tuple[str, np.ndarray]]:
        yield NEUTRAL, np.zeros(len(self.units))
        for emotion in EMOTIONS if complete else rng.choice(list(EMOTIONS), 2, replace=False):
            habit = self.habit(emotion, rng)
            for intensity in INTENSITIES if complete else [rng.choice(INTENSITIES)]:
                yield emotion, intensity * habit
        for _ in range(2 if complete else 1):
            yield OTHER, self.mix(rng, int(rng.integers(3, 12)), 0.9)

    def people(self, count: int, seed: int, complete: bool) -> tuple[Labelled, np.ndarray]:
        """Scans of new people, and each one's true neutral face in its own pose.

        Each has a neutral scan, two emotions and a mix; if `complete`, all 24 and two mixes.
        """
        rng = np.random.default_rng(seed)
        faces = self.faces(count, rng)
        rows = [(person, *pose) for person in range(count) for pose in self._poses(rng, complete)]
        shapes, truths = np.empty((2, len(rows), *self.generic.shape), np.float32)
        for row, (person, _, amounts) in enumerate(rows):
            shapes[row], truths[row] = self.scan(faces[person], amounts, rng)
        return Labelled(
            shapes, np.array([row[0] for row in rows]), np.array([row[1] for row in rows])
        ), truths
