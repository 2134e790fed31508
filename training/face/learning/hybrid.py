"""Train `face-hybrid`'s four ConvNets: first on who each face is, then on pairs that are drawn afresh."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import keras
import numpy as np
from keras import layers, ops

import zoo
from training.accelerated import pictures
from training.accelerated.jobs import Workshop, main, recipe_of
from training.accelerated.loop import Batch, Learner, Pace
from training.accelerated.pictures import Variation
from training.accelerated.plan import TRAINING, read_arrays
from training.face.learning.faces import NAMED, VARIED, Centres, Faces, margin_loss, pair_figures
from zoo.tasks.face.architecture import (
    HYBRID_FRAME,
    HYBRID_SIDE,
    PORTION_SIDE,
    PORTIONS,
    Pairing,
    face_maps,
    start_by_comparing,
)

PAIRS = 256  # in a batch
CODE = 128
NEIGHBOURS = 30


@dataclass(frozen=True)
class Recipe:
    """How the ConvNets learn."""

    pairing: Pairing = "lateral"
    side: int = HYBRID_SIDE  # of the crop
    portion_side: int = PORTION_SIDE
    identities: Pace = Pace(4500, 4e-3, 0.1)
    pace: Pace = Pace(3500, 2e-3, 0.1)
    variation: Variation = replace(VARIED, bend=0.012, cover_share=0.25, cover=0.35)
    identity: float = 0.1  # the weight of who each face is, while the pairs are learnt
    hard: float = 0.4  # the share of different pairs whose people look alike
    unnamed: float = 0.2  # the share of faces from FairFace, which only the identity loss sees
    listed: bool = False  # learn from the pairs of pairs.txt alone


RECIPES = {
    "lateral": Recipe(),
    "stack": Recipe("stack", identities=Pace(1500, 4e-3, 0.1), pace=Pace(1500, 2e-3, 0.1)),
    "layered": Recipe(
        "layered", identities=Pace(0, 0), pace=Pace(2000, 2e-3, 0.1), identity=0, hard=0, unnamed=0
    ),
    "listed": Recipe(
        identities=Pace(0, 0), pace=Pace(1000, 2e-3, 0.1), identity=0, hard=0, unnamed=0, listed=True
    ),
}


def _standardised(crops: Any) -> Any:
    centred = crops - ops.mean(crops, (1, 2, 3), keepdims=True)
    return centred * ops.rsqrt(ops.mean(centred**2, (1, 2, 3), keepdims=True) + 1e-4)


class Hybrid:
    """The ConvNets, with one compiled step for all recipes of their shape."""

    def __init__(self, faces: Faces, pairing: Pairing, side: int, portion_side: int) -> None:
        self.faces, self.side, self.camera = faces, side, pictures.Camera()
        self.named, self.unnamed = faces.people(TRAINING, *NAMED), faces.people(TRAINING, "fairface")
        self.network = zoo.build(
            "face-hybrid", pairing=pairing, input_shape=(side, side, 6), portion_side=portion_side
        )
        start_by_comparing(self.network, pairing)
        # Where a map is one pixel a face, that pixel is the face's code. A layered pair has no such place.
        codes = [
            layers.BatchNormalization(momentum=0.9)(
                layers.Dense(CODE, use_bias=False)(layers.Reshape((2, -1))(maps))
            )
            for maps in face_maps(self.network)
            if sorted(maps.shape[1:3]) == [1, 2]
        ]
        self.tapped = keras.Model(self.network.input, [self.network.output, *codes])
        self.centres = [Centres(len(self.named) + len(self.unnamed), CODE) for _ in codes]
        parts = [self.tapped, *self.centres]
        self.starts = [(part, part.get_weights()) for part in parts]
        self.learner = Learner([*parts, self.camera], faces.bank, self._loss, self._outputs)

    def _joined(self, bank: Any, batch: Batch) -> Any:
        crops = _standardised(self.camera(pictures.cut(bank, batch, self.side), batch))
        return ops.concatenate(ops.split(crops, 2), 3)

    def _outputs(self, bank: Any, batch: Batch) -> dict[str, Any]:
        logits = ops.cast(self.network(self._joined(bank, batch), training=False), "float32")
        return {"odds": ops.tile(logits[..., 1] - logits[..., 0], [2, 1])}

    def _loss(self, bank: Any, batch: Batch) -> Any:
        logits, *codes = keras.tree.flatten(self.tapped(self._joined(bank, batch), training=True))
        logits, (a, b) = ops.cast(logits, "float32"), ops.split(batch["people"], 2)
        same = ops.cast(a == b, "float32")[:, None] + ops.zeros_like(logits[..., 0])
        pairs = ops.mean(ops.binary_crossentropy(same, logits[..., 1] - logits[..., 0], from_logits=True), 1)
        loss = ops.tile(pairs, [2]) * batch["weights"][:, 0]
        for code, centres in zip(codes, self.centres, strict=True):
            cosines = centres(ops.concatenate([code[:, 0], code[:, 1]]))
            named = margin_loss(cosines, ops.one_hot(batch["people"], cosines.shape[1]), 0.2, 24.0)
            loss += named * batch["weights"][:, 1] / len(codes)
        return loss

    def _look_alikes(self) -> np.ndarray:
        """For each named person, the people of the same source whose centres are nearest."""
        centres = np.concatenate([each.get_weights()[0][: len(self.named)] for each in self.centres], 1)
        centres /= np.linalg.norm(centres, axis=1, keepdims=True)
        sources = self.faces.plan["source"][self.named.rows[self.named.starts]] == NAMED[0]
        likeness = (
            centres @ centres.T
            - 4 * (sources[:, None] != sources)
            - 9 * np.eye(len(centres), dtype=np.float32)
        )
        return np.argpartition(-likeness, count := min(NEIGHBOURS, len(centres) // 2), axis=1)[:, :count]

    def _draw(
        self, recipe: Recipe, alike: np.ndarray | None, listed: dict[str, np.ndarray], paired: bool, _: float
    ) -> Batch:
        rng, named, size = self.faces.rng, self.named, self.faces.shop.batch(PAIRS)
        if recipe.listed:
            chosen = rng.integers(len(listed["same"]), size=size)
            rows, people = (
                rng.permuted(listed["rows"][chosen], axis=1).T,
                np.stack([np.ones(size), listed["same"][chosen]]),
            )
            weights = np.tile([1, 0], (size, 1))
        else:
            same = (rng.random(size) < 0.5) & paired
            first = np.where(same, self.repeated(size), self.anyone(size))
            # Two people of one source, so that the look of a source tells nothing.
            second = self.peers(first)
            if alike is not None:
                second = np.where(
                    rng.random(size) < recipe.hard,
                    alike[first, rng.integers(alike.shape[1], size=size)],
                    second,
                )
            people = np.stack([first, np.where(same, first, second)])
            rows = named.two_photos(first, rng)
            rows[1] = np.where(people[1] == first, rows[1], named.two_photos(second, rng)[0])
            others, strangers = (
                rng.random(size) < recipe.unnamed,
                rng.integers(len(self.unnamed), size=(2, size)),
            )
            rows = np.where(others, self.unnamed.rows[self.unnamed.starts[strangers]], rows)
            people = np.where(others, len(named) + strangers, people)
            weights = np.column_stack([~others * paired, np.full(size, recipe.identity if paired else 1)])
        extras = {
            "people": people.ravel().astype(np.int32),
            "weights": np.tile(weights, (2, 1)).astype(np.float32),
        }
        return self.faces.seen(rows.ravel(), recipe.variation) | extras

    def train(self, run: str, recipe: Recipe) -> None:
        """Train, store and validate the ConvNets."""
        faces, shop, named, rng = self.faces, self.faces.shop, self.named, self.faces.rng
        for part, start in self.starts:
            part.set_weights(start)
        weights, from_lfw = named.counts**0.7, faces.plan["source"][named.rows[named.starts]] == NAMED[0]
        self.anyone, self.repeated = (
            named.chooser(weights, rng),
            named.chooser(weights * (named.counts > 1), rng),
        )
        lfw, fiw = named.chooser(weights * from_lfw, rng), named.chooser(weights * ~from_lfw, rng)
        self.peers = lambda people: np.where(from_lfw[people], lfw(len(people)), fiw(len(people)))
        listed, alike = read_arrays(shop.work / "pairs.npz"), None
        if recipe.identities.steps:
            self.learner.run(
                f"{run} identities",
                shop.pace(recipe.identities),
                partial(self._draw, recipe, None, listed, False),
            )
            alike = self._look_alikes()
        self.learner.run(run, shop.pace(recipe.pace), partial(self._draw, recipe, alike, listed, True))
        shop.keep(run, self.network)
        figures: dict[str, Any] = {}
        for source in NAMED:
            pairs, size = faces.validation_pairs(source, 8 if shop.quick else 2048), shop.batch(512)
            rows = pairs.reshape(2, -1, size // 2).transpose(1, 0, 2).ravel()  # a batch is A's, then B's
            mirrored = partial(faces.seen, variation=Variation(mirror_share=0.5))
            odds = np.mean([self.learner.answer(rows, size, mirrored)["odds"] for _ in range(4)], axis=0)
            odds = odds.reshape(-1, 2, size // 2, len(PORTIONS))[:, 0].reshape(-1, len(PORTIONS))
            figures |= {
                source: pair_figures(odds.sum(axis=1)),
                f"{source} each": [pair_figures(each)[0] for each in odds.T],
            }
        shop.report(run, **figures)


def learn(shop: Workshop, runs: Sequence[str]) -> None:
    """Train each run."""
    hybrid_for = cache(partial(Hybrid, Faces(shop, HYBRID_FRAME)))
    for run in runs:
        recipe = recipe_of(run, RECIPES)
        hybrid_for(recipe.pairing, recipe.side, recipe.portion_side).train(run, recipe)


if __name__ == "__main__":
    main()
