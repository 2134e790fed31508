"""`age-fast`."""

from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
from PIL import Image

from training.age.study import DRAFT, Study, measure
from zoo.learning.loop import Schedule, best_epoch
from zoo.metrics.evaluation import answers
from zoo.metrics.intervals import bootstrap, share
from zoo.store.manifest import Measurement
from zoo.store.weights import round_kernels
from zoo.tasks.age.evaluate import answered
from zoo.tasks.age.fitting.network import train
from zoo.tasks.age.model import AgeFast
from zoo.tasks.age.architecture import SIDE
from zoo.tasks.age.results import AgeResult, Face
from zoo.vision.checkpoints import RESNET18

SCHEDULE = Schedule(epochs=20, learning_rate=1e-3, batch_size=64, weight_decay=0.1)
SIDES = (64, 64, 80, SIDE, SIDE)  # each for a fifth of the epochs
LFW_PHOTOS = 2000


def _central(result: AgeResult | None, middle: float) -> Face | None:
    faces = result.faces if result else []
    return next((f for f in faces if f.box[0] < middle < f.box[2] and f.box[1] < middle < f.box[3]), None)


def measure_framing(model: AgeFast, photos: Sequence[Path]) -> Measurement:
    """On LFW: how often the central face is found, and how far its age moves when it is cut out."""
    faces = [_central(r if isinstance(r, AgeResult) else None, 125) for r in model.stream(photos)]
    found = [(photo, face) for photo, face in zip(photos, faces, strict=True) if face]
    cut_out = [np.asarray(Image.open(photo).crop(face.box)) for photo, face in found]  # type: ignore[arg-type]
    _, ages = answered(answers(model, cut_out))
    moved = (ages - [face.age for _, face in found])[~np.isnan(ages)]
    return Measurement(
        title="Detection and framing",
        method=f"{len(photos):,} LFW photos, evenly spaced by name. Each is scored whole, and cut to the "
        "face's box.",
        figures=[
            *share("central face found", np.array([face is not None for face in faces])),
            *share("found again when cut out", ~np.isnan(ages)),
            *bootstrap("mean change in age", np.mean, moved, unit="years"),
            *bootstrap("median size of the change", np.median, np.abs(moved), unit="years"),
        ],
    )


def make(data: Path, work: Path, quick: bool) -> AgeFast:
    """Train and measure the model."""
    keras.utils.set_random_seed(SCHEDULE.seed)
    model = AgeFast(DRAFT, {})
    model.restart()
    model.store_weights()
    study = Study.read(model, data, work, quick)
    training, validation = study.rows
    schedule = Schedule(1, SCHEDULE.learning_rate) if quick else SCHEDULE
    history = train(model.network, study.crops, study.spans, study.rows, schedule, work / "fast.npz", SIDES)

    round_kernels(model.network)
    study.sign(model)
    measurements = measure(model, study.test)
    if photos := sorted((data / "lfw").glob("*/*.jpg")):
        count = 10 if quick else LFW_PHOTOS
        measurements.append(measure_framing(model, photos[:: max(len(photos) // count, 1)][:count]))
    model.revise(
        history=history,
        measurements=measurements,
        terms=[*DRAFT.terms, RESNET18.terms],
        data=[
            *model.manifest.data,
            "LFW (Huang, Ramesh, Berg and Learned-Miller, 2007) served only to measure detection and "
            "framing.",
        ],
        training=[
            f"ResNet-18 without its last block, from ImageNet weights, on {len(training):,} crops of {SIDE} "
            "px made by the serving graph. It gives a distribution over years.",
            f"{schedule.epochs} epochs of AdamW on inputs growing from {SIDES[0]} to {SIDE} px, with blur, "
            f"low resolution, grey, poor light and occlusion. Epoch {best_epoch(history)} did best on "
            f"{len(validation):,} validation faces.",
            "Reproduce with: python -m training.age",
        ],
    )
    return model
