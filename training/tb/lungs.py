"""`lung-segmenter`, with the film check that all three models use."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import keras
import numpy as np
import tensorflow as tf

from training.tb import film_check, texts
from training.tb.study import Study
from zoo.data.examples import fingerprints, pack_seen
from zoo.inference.results import Failure
from zoo.learning.loop import Schedule, best_epoch
from zoo.learning.prepare import prepare
from zoo.metrics.evaluation import answers
from zoo.metrics.intervals import share
from zoo.model import Model
from zoo.store import weights
from zoo.store.folder import SEEN
from zoo.store.manifest import Manifest, Measurement
from zoo.tasks.tb import architecture as networks
from zoo.tasks.tb.architecture import OVERVIEW
from zoo.tasks.tb.data import masked_films
from zoo.tasks.tb.fitting.network import overview_masks, train_segmenter
from zoo.tasks.tb.model import FILM_CHECK, LungSegmenter
from zoo.tasks.tb.pipeline import overviews
from zoo.vision.checkpoints import RESNET18
from zoo.vision.files import decode_pixels

SHARES = (0.74, 0.08, 0.18)  # training, validation, test
UNET_SCHEDULE = Schedule(epochs=30, learning_rate=1.5e-3, batch_size=8, weight_decay=0.05)
CHECK_SCHEDULE = Schedule(epochs=25, learning_rate=2e-3, batch_size=64, weight_decay=0.05)


def _refusals(model: LungSegmenter, films: Sequence[Path], photos: Sequence[Path]) -> Measurement:
    pixels = [decode_pixels(film.read_bytes()) for film in films]
    rng = np.random.default_rng(1)
    kinds: dict[str, Sequence[Any]] = {
        "real films": films,
        "the same, as negatives": [film.max() - film for film in pixels],
        "the same, sideways or upside down": [np.rot90(film, 1 + n % 3) for n, film in enumerate(pixels)],
        "photos of people": photos,
        "generated noise, shapes and text": [film_check.generated(rng, 256).clip(0, 255) for _ in films],
    }
    refused = {kind: [isinstance(r, Failure) for r in model.stream(inputs)] for kind, inputs in kinds.items()}
    return Measurement(
        title="The film check",
        method="The shipped weights, on the test films and on pictures that they were not trained on.",
        figures=[
            figure for kind, flags in refused.items() for figure in share("refused", np.array(flags), kind)
        ],
    )


def train(study: Study) -> LungSegmenter:
    """Train both networks, and measure them on films that neither saw."""
    keras.utils.set_random_seed(0)
    draft = Manifest(
        name="lung-segmenter",
        architecture="lung-segmenter",
        summary="Lung mask of a chest X-ray.",
        limits=[*texts.LIMITS, "It can leave out lung that is wholly white, as under a large effusion."],
        data=texts.data(study),
        terms=texts.TERMS,
    )
    model = LungSegmenter(draft, {FILM_CHECK: weights.pack(networks.film_check())}, networks.lung_segmenter())
    RESNET18.load_into(model.network)
    model.store_weights()
    training, validation, test = study.split(np.arange(len(study.examples)), SHARES)

    def graph(image_bytes: tf.Tensor) -> dict[str, tf.Tensor]:
        return overviews(image_bytes, lambda _: tf.constant("ok"))

    prepared, _ = prepare(model, study.paths, study.work / "overviews", graph)
    masked = {example.path: example for example in masked_films(study.data / "tb")}
    has_mask = np.array([path in masked for path in study.paths])
    rows = training[has_mask[training]], validation[has_mask[validation]]
    masks = overview_masks(
        prepared, [masked[p].label if p in masked else () for p in study.paths], np.concatenate(rows)
    )
    schedule = study.schedule(UNET_SCHEDULE)
    history = train_segmenter(
        model.network, prepared["inputs"], masks, rows, schedule, study.work / "unet.npz"
    )

    people = sorted((study.data / "lfw").glob("*/"))
    photos, held_out = (
        [p for person in part for p in sorted(person.glob("*.jpg"))[:2]]
        for part in (people[::2], people[1::2])
    )
    seen = np.concatenate([training, validation])
    check = film_check.train(
        prepared["inputs"], seen, photos, study.schedule(CHECK_SCHEDULE), study.work / "check.npz"
    )

    for network in (model.network, check):
        weights.round_kernels(network)
    files = {FILM_CHECK: weights.pack(check), SEEN: pack_seen(fingerprints(study.examples)[seen])}
    model = LungSegmenter(draft, files, model.network)
    examples = [masked[study.paths[row]] for row in test[has_mask[test]]]
    overlap = Measurement(
        title="Held-out films",
        method="The shipped weights, from file to mask at the film's own size. A refused film has a Dice "
        "of 0.",
        figures=model.figures(examples, answers(model, [example.path for example in examples])),
    )
    model.revise(
        history=history,
        measurements=[
            overlap,
            _refusals(model, [study.paths[row] for row in test], held_out[: 4 * len(test)]),
        ],
        training=[
            f"A U-Net at {OVERVIEW} px whose encoder starts from ResNet-18, on {len(rows[0])} films for "
            f"{schedule.epochs} epochs. Epoch {best_epoch(history)} did best on {len(rows[1])} validation "
            "films.",
            f"The film check is a small network of its own, trained on {len(seen)} films.",
            "Reproduce with: python -m training.tb",
        ],
    )
    return model


def write_average_film(study: Study, segmenter: Model[Any], file: Path, side: int = 512) -> None:
    """The mean of all the normal films, lined up by their lungs: the demo's film, and nobody's."""
    paths = [example.path for example in study.examples if not example.label]
    total = np.zeros((side, side))
    for path, result in zip(paths, answers(segmenter, paths), strict=True):
        if result:
            film = decode_pixels(path.read_bytes()).astype(np.float32)
            corner, size = np.array(result.box[:2]), np.subtract(result.box[2:], result.box[:2])
            zoom = side * np.array([0.72, 0.66]) / size
            matrix = np.column_stack([np.diag(zoom), side * np.array([0.14, 0.12]) - corner * zoom])
            total += cv2.warpAffine(film / film.max(), matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)
    cv2.imwrite(str(file), np.rint(255 * (total - total.min()) / (np.ptp(total) or 1)).astype(np.uint8))
