"""Train the film check, on real films, on spoilt ones, and on pictures of other things."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from keras import ops

from training.accelerated import pictures
from training.accelerated.banks import film_bank
from training.accelerated.jobs import Workshop, main, recipe_of
from training.accelerated.loop import Batch, Learner, Pace
from training.accelerated.pictures import Variation, per_picture
from training.accelerated.plan import TRAINING, VALIDATION, Plan
from training.tb.learning import drawings, films
from training.tb.learning.fast import BANK_SIDE
from zoo.tasks.tb.architecture import FILM_KINDS, OVERVIEW, film_check
from zoo.vision.checkpoints import RESNET18

DRAWINGS = 1500  # of each kind
SHARES = {"upright": 0.38, "negative": 0.05, "turned": 0.09, "other": 0.23, "partial": 0.16, "framed": 0.09}
KEPT, LOST = 0.03, (0.2, 0.62)  # of the lungs' area: the most that a whole film may lose, and what a part has
_FILM = replace(
    films.STRONG, zoom=0.02, stretch=0.02, shift=0.01, degrees=7, tone=0.9, cover_share=0.1, cover=0.2
)
_OTHER = replace(_FILM, zoom=0.3, stretch=0.2, shift=0.12, degrees=20, bend=0.04)


@dataclass(frozen=True)
class Recipe:
    """How the check learns."""

    pace: Pace = Pace(3000, 1e-3, 0.05)


RECIPES = {"check": Recipe()}


class Scenes:
    """Draws a picture of each kind: a part of one of the bank's pictures, in front of another."""

    def __init__(self, plan: Plan, part: int, drawn: int) -> None:
        here, self.rng, self.plan = plan["part"] == part, np.random.default_rng(part), plan
        lungs = plan["lungs"][..., 0] / 255
        profiles = np.stack([lungs.sum(axis=2), lungs.sum(axis=1)], 1) + 1e-6
        self.before = profiles.cumsum(axis=2) / profiles.sum(axis=2, keepdims=True)
        is_film = plan["label"] != "refuse"
        # A few of the children's films are cropped so far that they show no lung.
        usable = here & is_film & (lungs.mean(axis=(1, 2)) > 0.08)
        self.films = films.balanced(plan, usable, np.unique(plan["site"][usable]).tolist())
        self.others = films.balanced(plan, here & ~is_film, np.unique(plan["site"][here & ~is_film]).tolist())
        self.generated, self.margins, self.viewers = len(here) + np.arange(3 * drawn).reshape(3, -1)

    def _crops(self, rows: np.ndarray, lost: np.ndarray) -> np.ndarray:
        """Boxes that cut these shares (n, 4) of the lungs' area off the top, left, bottom and right."""
        reached = np.column_stack([lost[:, :2], 1 - lost[:, 2:]])
        edges = (np.tile(self.before[rows], (1, 2, 1)) < reached[..., None]).mean(axis=2)
        return np.where(lost > 0, edges, [0, 0, 1, 1])

    def draw(self, kinds: np.ndarray, varied: bool = True) -> Batch:
        """A batch of these kinds. Unless `varied`, whole films and other pictures are left as they are."""
        rng, n = self.rng, len(kinds)
        _, negative, turned, other, partial, framed = (kinds == FILM_KINDS.index(k) for k in SHARES)

        def sometimes(share: float, *shape: int) -> np.ndarray:
            return rng.random((n, *shape)) < share * varied

        rows = rng.choice(len(self.films), n, p=self.films)
        boxes = self._crops(rows, rng.uniform(1e-3, KEPT / 2, (n, 4)))
        boxes = [0, 0, 1, 1] + (boxes - [0, 0, 1, 1]) * rng.random((n, 4)) ** 0.5 * sometimes(0.4, 1)
        lost = np.eye(4)[rng.integers(4, size=n)] + np.eye(4)[rng.integers(4, size=n)] * sometimes(0.1, 1)
        lost = (
            (lost > 0)
            * rng.uniform(*LOST, (n, 1))
            / np.where(lost[:, :2] * lost[:, 2:] > 0, 2, 1)[:, [0, 1, 0, 1]]
        )
        boxes = np.where(partial[:, None] & (lost > 0), self._crops(rows, lost), boxes)
        bordered = framed | (sometimes(0.2) & ~other)
        pads = rng.uniform(0, np.where(framed, 0.5, 0.25)[:, None], (n, 4)) * (
            framed[:, None] | sometimes(0.5, 4)
        )
        pads = (pads + 0.06 * framed[:, None] * rng.random((n, 4)) ** 0.3) * bordered[:, None]
        inner, boxes = boxes, boxes + pads * [-1, -1, 1, 1] * np.tile(boxes[:, 2:] - boxes[:, :2], 2)
        behind = np.where(framed, rng.choice(self.viewers, n), rng.choice(self.margins, n))
        scenery = np.where(
            sometimes(0.5), rng.choice(self.generated, n), rng.choice(len(self.others), n, p=self.others)
        )
        behind = np.where(framed & sometimes(0.35), scenery, behind)

        things = np.where(
            sometimes(0.2), rng.choice(self.generated, n), rng.choice(len(self.others), n, p=self.others)
        )
        rows, boxes = np.where(other, things, rows), np.where(other[:, None], [0, 0, 1, 1], boxes)
        views = films.box_views(boxes)
        turns = np.where(turned | (other & sometimes(0.25)), rng.integers(1, 4, n), 0) * np.pi / 2
        views[:, :, :2] = views[:, :, :2] @ pictures.turns(turns)
        near, far = (pictures.draw(rows, views, v if varied else Variation(), rng) for v in (_FILM, _OTHER))
        draws = {k: np.where(other.reshape(n, *[1] * (near[k].ndim - 1)), far[k], near[k]) for k in near}
        inner = np.where((bordered & ~other)[:, None], inner[:, [1, 0, 3, 2]] - 0.5, [-9, -9, 9, 9])
        return draws | {
            "behind": behind.astype(np.int32),
            "window": inner.astype(np.float32),
            "inverted": np.float32(negative | ((turned | other) & sometimes(0.15))),
            "kind": kinds.astype(np.int32),
        }


def learn(shop: Workshop, runs: Sequence[str]) -> None:
    """Train each run, and store its network."""
    plan, rng, drawn = shop.plan, np.random.default_rng(0), shop.batch(DRAWINGS)
    made = [
        make(rng, BANK_SIDE)
        for make in (drawings.generated, drawings.margin, drawings.viewer)
        for _ in range(drawn)
    ]
    bank = np.concatenate(
        [film_bank(shop.data, shop.work, plan, BANK_SIDE)[..., :1], np.stack(made)[..., None]]
    )
    network, camera = film_check(), pictures.Camera()
    RESNET18.load_into(network)
    start = network.get_weights()

    def outputs(bank: Any, batch: Batch, training: bool = False) -> dict[str, Any]:
        side, window = 3 * OVERVIEW // 2, batch["window"]
        points, front = pictures.source_points(batch, side), pictures.cut(bank, batch, side)
        inside = ops.all(
            (points > per_picture(window[:, :2])) & (points < per_picture(window[:, 2:])), 3, keepdims=True
        )
        plain = ops.zeros_like(batch["view"]) + pictures.whole(1)
        scene = ops.where(
            inside, front, pictures.cut(bank, batch | {"rows": batch["behind"], "view": plain}, side)
        )
        scene = pictures.resized(ops.abs(per_picture(batch["inverted"]) - scene), OVERVIEW)
        return {
            "logits": ops.cast(
                network(films.standardised(camera(scene, batch)), training=training), "float32"
            )
        }

    def loss(bank: Any, batch: Batch) -> Any:
        targets = 0.99 * ops.one_hot(batch["kind"], len(FILM_KINDS)) + 0.01 / len(FILM_KINDS)
        return ops.categorical_crossentropy(targets, outputs(bank, batch, True)["logits"], from_logits=True)

    learner, size = Learner([network, camera], bank, loss, outputs), shop.batch(256)
    training, validation = (Scenes(plan, part, drawn) for part in (TRAINING, VALIDATION))
    chances = [SHARES[kind] for kind in FILM_KINDS]
    for run in runs:
        network.set_weights(start)
        learner.run(
            run,
            shop.pace(recipe_of(run, RECIPES).pace),
            lambda _: training.draw(rng.choice(len(chances), size, p=chances)),
        )
        shop.keep(run, network)
        kinds = np.repeat(np.arange(len(FILM_KINDS)), 4 * size)
        logits = learner.answer(kinds, size, lambda some: validation.draw(some, varied=False))["logits"]
        scored = np.exp(logits[:, 0]) / np.exp(logits).sum(axis=1) > 0.5
        shop.report(run, **{kind: scored[kinds == n].mean() for n, kind in enumerate(FILM_KINDS)})


if __name__ == "__main__":
    main()
