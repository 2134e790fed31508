"""Generated people and expressions, from ICT-FaceKit's face model. Lengths are centimetres."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from zoo.tasks.expression.architecture import NEUTRAL, OTHER
from zoo.tasks.expression.fitting.kernel_model import Labelled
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


@dataclass(frozen=True)
class FaceKit:
    """The generic face, and the offsets of its identity modes and its action units."""

    generic: np.ndarray
    identities: np.ndarray
    units: np.ndarray
    unit_names: list[str]
    landmarks: list[int]

    @classmethod
    def read(cls, folder: Path) -> Self:
        """From the folder FaceXModel."""
        meshes = {
            f.stem: np.float32(read_shape(f).points[:FACE_POINTS]) for f in sorted(folder.glob("*.obj"))
        }
        generic = np.asarray(meshes.pop("generic_neutral_mesh"))
        names = [name for name in meshes if not name.startswith("identity")]
        identities = np.stack([mesh - generic for name, mesh in meshes.items() if name not in names])
        landmarks = json.loads((folder / "vertex_indices.json").read_text())["idx_to_landmark_verts"]
        return cls(
            generic, identities, np.stack([meshes[name] - generic for name in names]), names, landmarks
        )

    def mix(self, rng: Generator, count: int, most: float) -> np.ndarray:
        """Some action units at random."""
        return rng.permutation(np.arange(len(self.units)) < count) * rng.uniform(
            0.2 * most, most, len(self.units)
        )

    def habit(self, emotion: str, rng: Generator) -> np.ndarray:
        """One person's way of making an emotion: other strengths, lopsided, with units of their own."""
        words = EMOTIONS[emotion].split()
        strengths = {
            unit: float(n) * rng.lognormal(0, 0.3) for unit, n in zip(words[::2], words[1::2], strict=True)
        }
        usual = np.array([strengths.get(name.split("_")[0], 0) for name in self.unit_names])
        return (usual * rng.lognormal(0, 0.12, len(usual)) + self.mix(rng, 3, 0.25)).clip(0, 1.2)

    def scan(self, neutral: np.ndarray, amounts: np.ndarray, rng: Generator) -> np.ndarray:
        """The face with these action units, scaled to its proportions, in some pose, with noise."""
        moves = np.tensordot(amounts.astype(np.float32), self.units, 1) * (
            neutral.std(axis=0) / self.generic.std(axis=0)
        )
        turn = Rotation.from_rotvec(rng.normal(0, 0.2, 3)).as_matrix().astype(np.float32)
        noise = NOISE * rng.standard_normal(neutral.shape, np.float32)
        return (neutral + moves + noise) @ turn + rng.normal(0, 5, 3).astype(np.float32)

    def _poses(self, rng: Generator, complete: bool) -> Iterator[tuple[str, np.ndarray]]:
        yield NEUTRAL, np.zeros(len(self.units))
        for emotion in EMOTIONS if complete else rng.choice(list(EMOTIONS), 2, replace=False):
            habit = self.habit(emotion, rng)
            for intensity in INTENSITIES if complete else [rng.choice(INTENSITIES)]:
                yield emotion, intensity * habit
        for _ in range(2 if complete else 1):
            yield OTHER, self.mix(rng, int(rng.integers(3, 12)), 0.9)

    def people(self, count: int, seed: int, complete: bool) -> tuple[Labelled, np.ndarray]:
        """Scans of new people, and their true neutral faces.

        Each has a neutral scan, two emotions and a mix; if `complete`, all 24 and two mixes.
        """
        rng = np.random.default_rng(seed)
        truths = self.generic + np.tensordot(
            rng.standard_normal((count, len(self.identities)), np.float32), self.identities, 1
        )
        rows = [(person, *pose) for person in range(count) for pose in self._poses(rng, complete)]
        shapes = np.stack([self.scan(truths[person], amounts, rng) for person, _, amounts in rows])
        return Labelled(
            shapes, np.array([row[0] for row in rows]), np.array([row[1] for row in rows])
        ), truths
