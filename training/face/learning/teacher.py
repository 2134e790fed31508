"""Train an embedder on who the faces are. It teaches `face-embed`; no published face embedder takes part."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import keras
import numpy as np
from keras import layers, ops
from sklearn.decomposition import PCA

from training.accelerated import pictures
from training.accelerated.jobs import Workshop, main, recipe_of
from training.accelerated.loop import Batch, Learner, Pace, layer_depths
from training.accelerated.pictures import Variation
from training.accelerated.plan import TRAINING
from training.face.learning.faces import (
    NAMED,
    UNNAMED,
    VARIED,
    Centres,
    Faces,
    margin_loss,
    pair_figures,
    unit,
)
from zoo.tasks.face.architecture import EMBED_FRAME, WIDE_FRAME
from zoo.vision.backbones import resnet18
from zoo.vision.checkpoints import RESNET18
from zoo.vision.dinov2 import DINOV2_SMALL, dinov2

SIDE, WIDTH = 112, 256
PEOPLE = 192  # in a batch, two photos each
PUBLISHED = {"resnet18": RESNET18, "dinov2": DINOV2_SMALL}


@dataclass(frozen=True)
class Recipe:
    """How a teacher learns."""

    backbone: str
    pace: Pace
    frame: tuple[float, float] = EMBED_FRAME
    variation: Variation = VARIED
    margin: float = 0.35
    scale: float = 24.0
    sub_centres: bool = False  # two centres a person (Deng et al., ECCV 2020)
    unnamed: float = 0.25  # the share of faces from FairFace and UTKFace, each seen twice
    contrast: float = 1.0  # the weight of telling a batch's people apart, which needs no names
    blend: float = 0.3  # the share of people who are mixed with another, to make a new one


RECIPES = {
    "resnet18": Recipe("resnet18", Pace(2000, 1e-3, 0.2), WIDE_FRAME),
    "dinov2": Recipe("dinov2", Pace(2600, 2e-4, 0.1, 0.9)),
}


def teacher_network(backbone: str, quick: bool) -> keras.Model:
    """From a face to its embedding, an earlier map, and that map's principal components.

    The last layers learn the training people by heart, so an earlier one may serve new people better.
    """
    face = keras.Input((32, 32, 3) if quick else (SIDE, SIDE, 3))
    if backbone == "resnet18":
        *_, middle, last = resnet18(face, 7)
    else:
        token, patches = dinov2(face, 1 if quick else 12)
        middle = layers.AveragePooling2D(2)(patches)
        last = layers.concatenate([token, layers.GlobalAveragePooling2D()(patches)])
    embedding = layers.Dense(WIDTH, use_bias=False, name="head")(layers.Dropout(0.2)(layers.Flatten()(last)))
    embedding, middle = (
        layers.BatchNormalization(momentum=0.9, name="norm")(embedding),
        layers.Flatten()(middle),
    )
    components = layers.Dense(WIDTH, kernel_initializer="zeros", trainable=False, name="components")(middle)
    return keras.Model(face, {"embedding": embedding, "middle": middle, "components": components})


def whitening(features: np.ndarray, people: np.ndarray) -> list[np.ndarray]:
    """A dense layer's weights: principal components, scaled down where one person's photos differ."""
    pca = PCA(min(WIDTH, len(features) - 1), svd_solver="randomized", iterated_power=2, random_state=0)
    codes, (_, people, counts) = (
        pca.fit_transform(features),
        np.unique(people, return_inverse=True, return_counts=True),
    )
    means = np.zeros((len(counts), codes.shape[1]))
    np.add.at(means, people, codes / counts[people, None])
    values, axes = np.linalg.eigh(np.cov((codes - means[people]).T))
    kernel = pca.components_.T @ (axes / np.sqrt(values + values.mean() + 1e-9))
    kernel = np.pad(kernel, ((0, 0), (0, WIDTH - kernel.shape[1])))
    return [kernel, -pca.mean_ @ kernel]


def validate(faces: Faces, learner: Learner, run: str, *outputs: str) -> None:
    """Report how each output's cosine does on the validation people, and how their sum does."""
    figures: dict[str, Any] = {}
    for source in NAMED:
        rows, pairs = np.unique(faces.validation_pairs(source, 10_000), return_inverse=True)
        codes, (a, b) = learner.answer(rows, faces.shop.batch(512), faces.seen), pairs.reshape(2, -1)
        scores = {name: np.sum(codes[name][a] * codes[name][b], 1) for name in outputs}
        figures |= {f"{source} {name}": pair_figures(values) for name, values in scores.items()}
        if len(outputs) > 1:
            figures[f"{source} sum"] = pair_figures(np.sum(list(scores.values()), axis=0))
    faces.shop.report(run, **figures)


class Teacher:
    """A backbone, with one compiled step for all its recipes."""

    def __init__(self, faces: Faces, backbone: str) -> None:
        self.faces, self.camera = faces, pictures.Camera()
        self.named, self.unnamed = faces.people(TRAINING, *NAMED), faces.people(TRAINING, *UNNAMED)
        self.network, self.centres = (
            teacher_network(backbone, faces.shop.quick),
            Centres(2 * len(self.named), WIDTH),
        )
        PUBLISHED[backbone].load_into(self.network)
        self.starts = [(part, part.get_weights()) for part in (self.network, self.centres)]
        parts = [self.network, self.centres, self.camera]
        # The centres start from nothing, so they learn faster than a slow backbone.
        depths = layer_depths(self.network, 12) | {id(self.centres.centres): -20.0}
        self.learner = Learner(parts, faces.bank, self._loss, self._outputs, depths)

    def _crops(self, bank: Any, batch: Batch) -> Any:
        return self.camera(pictures.cut(bank, batch, self.network.input_shape[1]), batch)

    def _outputs(self, bank: Any, batch: Batch) -> dict[str, Any]:
        crops = self._crops(bank, batch)
        plain, mirrored = (self.network(view, training=False) for view in (crops, ops.flip(crops, 2)))
        means = {name: (plain[name] + mirrored[name]) / 2 for name in plain}
        return {name: values if name == "middle" else unit(values) for name, values in means.items()}

    def _loss(self, bank: Any, batch: Batch) -> Any:
        crops, mixed = pictures.blend(self._crops(bank, batch), batch["blends"])
        codes = unit(self.network(crops, training=True)["embedding"])
        margin, scale, sub_centres, contrast = ops.split(batch["settings"], 4, axis=1)
        first, second = ops.split(self.centres(codes), 2, axis=1)
        own = ops.one_hot(batch["people"], len(self.named))
        shares = own + mixed[:, None] * (ops.roll(own, 1, 0) - own)
        named = margin_loss(ops.maximum(first, second - 2 * (1 - sub_centres)), shares, margin, scale)
        # Each view must find the other view of its person, among all the batch's other people.
        places = ops.cumsum(ops.ones_like(batch["people"]))
        twins = ops.cast(ops.concatenate(ops.split(places, 2)[::-1])[:, None] == places, "float32")
        alike = ops.cast(batch["people"][:, None] == batch["people"], "float32") * (1 - twins)
        apart = margin_loss(ops.matmul(codes, ops.transpose(codes)) - 4 * alike, twins, margin / 2, scale)
        return named + contrast[:, 0] * apart

    def train(self, run: str, recipe: Recipe) -> None:
        """Train, store and validate the network."""
        faces, shop, rng = self.faces, self.faces.shop, self.faces.rng
        faces.frame = recipe.frame
        for part, start in self.starts:
            part.set_weights(start)
        size, choose = shop.batch(PEOPLE), self.named.chooser(self.named.counts**0.7, rng)
        others = round(recipe.unnamed * size)
        settings = np.tile(
            np.array([recipe.margin, recipe.scale, recipe.sub_centres, recipe.contrast], np.float32),
            (2 * size, 1),
        )

        def draw(_: float) -> Batch:
            named, unnamed = choose(size - others), rng.integers(len(self.unnamed), size=others)
            rows = np.concatenate(
                [self.named.two_photos(named, rng), self.unnamed.two_photos(unnamed, rng)], 1
            )
            blends = pictures.draw_blends(size, recipe.blend, rng)
            people = np.concatenate([named, unnamed + len(self.named)]).astype(np.int32)
            return faces.seen(rows.ravel(), recipe.variation) | {
                "people": np.tile(people, 2),
                "blends": np.tile(blends, (2, 1)),
                "settings": settings,
            }

        self.learner.run(run, shop.pace(recipe.pace), draw)
        rows = self.named.rows[np.repeat(self.named.counts > 1, self.named.counts)]
        rows = rows[np.arange(len(rows)) // 50 % 2 == 0]
        middle = self.learner.answer(rows, shop.batch(512), faces.seen)["middle"]
        self.network.get_layer("components").set_weights(whitening(middle, faces.plan["person"][rows]))
        shop.keep(run, self.network)
        validate(faces, self.learner, run, "embedding", "components")


def learn(shop: Workshop, runs: Sequence[str]) -> None:
    """Train each run."""
    teacher_for = cache(partial(Teacher, Faces(shop, EMBED_FRAME)))
    for run in runs:
        recipe = recipe_of(run, RECIPES)
        teacher_for(recipe.backbone).train(run, recipe)


if __name__ == "__main__":
    main()
