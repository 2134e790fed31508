"""`lung-segmenter`, with the film check that all three models use."""

from pathlib import Path
from typing import Any

import cv2
import keras
import numpy as np
import tensorflow as tf

from training.accelerated.jobs import Workshop
from training.accelerated.plan import TEST
from training.tb import texts
from training.tb.learning import check
from training.tb.refusals import refusals
from training.tb.study import Study
from zoo.data.examples import Example, fingerprints, pack_seen
from zoo.learning.loop import Schedule, best_epoch
from zoo.learning.prepare import prepare
from zoo.metrics.evaluation import answers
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
DRAFT = Manifest(
    name="lung-segmenter",
    architecture="lung-segmenter",
    summary="Lung mask of a chest X-ray.",
    limits=[*texts.LIMITS, "It can leave out lung that is wholly white, as under a large effusion."],
    data=texts.DATA,
    terms=texts.TERMS,
)


def _split(study: Study) -> tuple[list[np.ndarray], dict[Path, Example]]:
    """The training, validation and test rows that have masks, and each masked film's example."""
    masked = {example.path: example for example in masked_films(study.data / "tb")}
    parts = study.split(np.arange(len(study.examples)), SHARES)
    return [np.array([row for row in rows if study.paths[row] in masked]) for rows in parts], masked


def train_unet(study: Study) -> LungSegmenter:
    """The model with a trained U-Net, and no film check yet."""
    keras.utils.set_random_seed(0)
    model = LungSegmenter(DRAFT, {FILM_CHECK: weights.pack(networks.film_check())}, networks.lung_segmenter())
    RESNET18.load_into(model.network)
    model.store_weights()

    def graph(image_bytes: tf.Tensor) -> dict[str, tf.Tensor]:
        return overviews(image_bytes, lambda _: tf.constant("ok"))

    prepared, _ = prepare(model, study.paths, study.work / "overviews", graph)
    (training, validation, _), masked = _split(study)
    seen, schedule = np.concatenate([training, validation]), study.schedule(UNET_SCHEDULE)
    masks = overview_masks(prepared, [masked[p].label if p in masked else () for p in study.paths], seen)
    history = train_segmenter(
        model.network, prepared["inputs"], masks, (training, validation), schedule, study.work / "unet.npz"
    )
    weights.round_kernels(model.network)
    model.files[SEEN] = pack_seen(fingerprints(study.examples)[seen])
    model.store_weights()
    note = (
        f"A U-Net at {OVERVIEW} px whose encoder starts from ResNet-18, on {len(training)} films for "
        f"{schedule.epochs} epochs. Epoch {best_epoch(history)} did best on {len(validation)} validation "
        "films."
    )
    model.revise(history=history, training=[note])
    return model


def with_check(unet: LungSegmenter, study: Study, shop: Workshop) -> LungSegmenter:
    """That U-Net with a newly trained film check, measured on films that they did not see."""
    shop.learn(check, "check")
    network = shop.restore("check", networks.film_check())
    if shop.quick:  # two steps leave it too raw to let any film through
        network.get_layer("head").bias.assign(100 * np.eye(len(networks.FILM_KINDS))[0])
    model = LungSegmenter(DRAFT, unet.files | {FILM_CHECK: weights.pack(network)})
    model.store_weights()
    (*_, test), masked = _split(study)
    examples = [masked[study.paths[row]] for row in test]
    overlap = Measurement(
        title="Held-out films",
        method="The shipped weights, from file to mask at the film's size. A refused film has a Dice of 0.",
        figures=model.figures(examples, answers(model, [example.path for example in examples])),
    )
    model.revise(
        history=unet.manifest.history,
        measurements=[overlap, *refusals(model, shop, TEST)],
        training=[
            unet.manifest.training[0],
            "The film check is a small network of its own, from ResNet-18's first half. It learnt whole "
            f"films against those that have lost {check.LOST[0]:.0%} or more of their lungs, and against "
            "negatives, turned films, films in drawn windows and other pictures.",
            "Reproduce with: python -m training.tb --only lung-segmenter",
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
