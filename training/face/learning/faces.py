"""Drawing people, their photos and their pairs, and scoring the validation pairs."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from training.accelerated import pictures
from training.accelerated.banks import face_bank
from training.accelerated.jobs import Workshop
from training.accelerated.loop import Batch
from training.accelerated.pictures import Variation
from training.accelerated.plan import VALIDATION
from zoo.metrics.intervals import balanced_threshold
from zoo.tasks.face.architecture import template

BANK_SIDE, BANK_FRAME = 152, (0.74, 0.05)  # the template's zoom and lift
NAMED = ("lfw", "fiw")  # the sources that say who each face is
UNNAMED = ("fairface", "utkface")

VARIED = Variation(
    mirror_share=0.5, degrees=6, zoom=0.06, stretch=0.03, shift=0.03, bend=0.02, trim_share=0.3, trim=0.2,
    blur_share=0.35, blur=0.018, sharpen=1.0, gamma=0.35, tone=0.4, dark_share=0.1, exposure=0.25, cast=0.1,
    shade=0.4, grey_share=0.25, saturation=0.4, noise=6, cover_share=0.4,
)  # fmt: skip


class People:
    """Some people, and the rows of each one's photos."""

    def __init__(self, rows: np.ndarray, persons: np.ndarray) -> None:
        self.rows = rows[np.argsort(persons[rows], kind="stable")]
        _, self.starts, self.counts = np.unique(persons[self.rows], return_index=True, return_counts=True)

    def __len__(self) -> int:
        return len(self.counts)

    def two_photos(self, people: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Rows (2, n): two photos of each person, the same one only if there is no other."""
        counts = self.counts[people]
        first = rng.integers(counts)
        second = (first + 1 + rng.integers(np.maximum(counts - 1, 1))) % counts
        return self.rows[self.starts[people] + np.stack([first, second])]

    def chooser(self, weights: np.ndarray, rng: np.random.Generator) -> Callable[[int], np.ndarray]:
        """A function that draws so many people, by their weights."""
        totals = np.cumsum(weights + 1e-9)
        return lambda count: np.searchsorted(totals, totals[-1] * rng.random(count))


class Faces:
    """The plan's faces."""

    def __init__(self, shop: Workshop, frame: tuple[float, float]) -> None:
        self.shop, self.plan, self.rng = shop, shop.plan, np.random.default_rng(0)
        self.bank = face_bank(shop.data, shop.work, self.plan, np.array(template(*BANK_FRAME)), BANK_SIDE)
        self.frame = frame  # of the crops: their template's zoom and lift

    def people(self, part: int, *sources: str) -> People:
        """The people of a part."""
        rows = np.flatnonzero((self.plan["part"] == part) & np.isin(self.plan["source"], sources))
        return People(rows, self.plan["person"])

    def seen(self, rows: np.ndarray, variation: Variation = Variation()) -> Batch:
        """A batch of these rows."""
        scale = BANK_FRAME[0] / self.frame[0]
        views = pictures.whole(len(rows), scale, self.frame[1] * scale - BANK_FRAME[1])
        return pictures.draw(rows, views, variation, self.rng)

    def validation_pairs(self, source: str, count: int) -> np.ndarray:
        """Rows (2, 2 * count): pairs of one person, then as many of two."""
        people, rng = self.people(VALIDATION, source), np.random.default_rng(0)
        same = people.two_photos(people.chooser(people.counts > 1, rng)(count), rng)
        first = rng.integers(len(people), size=count)
        others = first, (first + rng.integers(1, len(people), count)) % len(people)
        return np.concatenate([same, [people.two_photos(each, rng)[0] for each in others]], 1)


def pair_figures(scores: np.ndarray) -> list[float]:
    """For the scores of `validation_pairs`: the best accuracy, and true accepts at 1% false ones."""
    same = np.arange(len(scores)) < len(scores) // 2
    accuracy = np.mean((scores > balanced_threshold(same, scores)) == same)
    return [float(accuracy), float(np.mean(scores[same] > np.quantile(scores[~same], 0.99)))]


def unit(vectors: Any) -> Any:
    """Rows of unit length, in float32."""
    vectors = ops.cast(vectors, "float32")
    return vectors * ops.rsqrt(ops.sum(vectors**2, -1, keepdims=True) + 1e-8)


class Centres(keras.layers.Layer):
    """Each training person's centre, and the cosines of embeddings with them."""

    def __init__(self, count: int, width: int) -> None:
        super().__init__(dtype="float32")
        self.centres = self.add_weight((count, width), keras.initializers.RandomNormal(stddev=0.02))
        self.built = True

    def call(self, embeddings: Any) -> Any:
        return ops.matmul(unit(embeddings), ops.transpose(unit(self.centres)))


def margin_loss(cosines: Any, people: Any, margin: Any, scale: Any) -> Any:
    """CosFace (Wang et al., CVPR 2018). `people` holds each row's share of each person."""
    return -ops.sum(people * ops.log_softmax(scale * (cosines - margin * people)), 1)
