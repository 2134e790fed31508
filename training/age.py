"""Train and measure `age-fast`.

    python -m training.age --data DATA --out OUT

DATA/utkface holds UTKFace's "Aligned&Cropped Faces" (https://susanqq.github.io/UTKFace/).
If DATA/lfw holds LFW (https://vis-www.cs.umass.edu/lfw/), the detector and the effect of framing
are measured on it. The run takes about 50 minutes on two cores.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import keras
import numpy as np
from PIL import Image, ImageFilter

from training.common import parser, publish, start
from zoo.age.groups import GROUPS
from zoo.age.model import AgeFast
from zoo.age.pipeline import SIDE
from zoo.age.results import AgeResult, Face
from zoo.age.scoring import answered
from zoo.age.training import train
from zoo.evaluation import answers
from zoo.examples import Example, fingerprints, pack_seen
from zoo.figures import bootstrap, share
from zoo.folder import SEEN
from zoo.learning.loop import Schedule, best_epoch
from zoo.learning.prepare import prepare
from zoo.learning.split import join_groups, near_duplicates, stable_fraction
from zoo.manifest import Manifest, Measurement, Terms
from zoo.vision.checkpoints import RESNET18
from zoo.weights import round_kernels

TEST, VALIDATION, TRAINING = range(3)
SPLIT_AT = (0.11, 0.18)
DUPLICATE_LIKENESS = 0.78  # low enough to join many pairs of different people too
SCHEDULE = Schedule(epochs=20, learning_rate=1e-3, batch_size=64, weight_decay=0.1)
SIDES = (64, 64, 80, SIDE, SIDE)  # each for a fifth of the epochs
LFW_PHOTOS = 2000

POOR_CAMERAS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "shrunk to 32 px": lambda image: image.resize((32, 32), Image.Resampling.BOX),
    "blurred by 2% of the side": lambda image: image.filter(ImageFilter.GaussianBlur(image.width / 50)),
    "grey": lambda image: image.convert("L"),
    "at 30% brightness": lambda image: image.point(lambda value: value * 0.3),
}

DRAFT = Manifest(
    name="age-fast",
    architecture="age-fast",
    summary="Age and age group of each face in a photo.",
    labels=list(GROUPS),
    limits=[
        "Not for checking one person's age for access, or for any legal decision. It estimates how old a "
        "face looks, and is often wrong by more than five years.",
        "UTKFace names no people. Near-duplicate pictures were kept on one side of the split, but some "
        "people may be on both sides, which flatters the figures.",
        "The figures come from web portraits, not from street cameras. Measure it on your own photos with "
        "zoo evaluate.",
        "Accuracy differs by age, gender and ethnicity. The slices also differ in their mix of ages.",
        "The detector (MTCNN) misses faces under about 20 pixels, many profiles and most covered faces.",
    ],
    terms=[
        Terms(
            licence="LicenseRef-NonCommercial-Research",
            text="Trained on UTKFace, which is for non-commercial research only. So are these weights.",
        ),
        RESNET18.terms,
    ],
)


def split(examples: Sequence[Example]) -> np.ndarray:
    """Each example's part, fixed by a hash of the first name among its near-duplicates."""
    pictures = (np.asarray(Image.open(example.path)) for example in examples)
    groups = join_groups([None] * len(examples), near_duplicates(pictures, DUPLICATE_LIKENESS))
    return np.digitize([stable_fraction(examples[first].path.name) for first in groups], SPLIT_AT)


def measure(model: AgeFast, test: Sequence[Example]) -> list[Measurement]:
    """The figures on the test split, as it is and through poor cameras."""
    results = answers(model, [example.path for example in test])
    poor = []
    for name, spoil in POOR_CAMERAS.items():
        spoilt = answers(model, [np.asarray(spoil(Image.open(example.path))) for example in test])
        figures = [figure for figure in model.figures(test, spoilt) if figure.slice == "all"][:2]
        figures += bootstrap("accuracy lost", np.mean, model.merit(test, results) - model.merit(test, spoilt))
        poor += [figure.model_copy(update={"slice": name}) for figure in figures]
    method = (
        f"The shipped weights, from file to answer, on {len(test):,} faces used for nothing else. The "
        f"{results.count(None)} that the detector missed count as a wrong group, and have no error in "
        "years. A group's accuracy is its recall. Gender and ethnicity are the data set's own fields."
    )
    return [
        Measurement(title="UTKFace test split", method=method, figures=model.figures(test, results)),
        Measurement(title="Poor cameras", method="The same faces, spoilt before detection.", figures=poor),
    ]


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


def main(argv: Sequence[str] | None = None) -> None:
    """Run the script."""
    arguments = parser(__doc__).parse_args(argv)
    work = start(arguments, "age")
    keras.utils.set_random_seed(SCHEDULE.seed)
    model = AgeFast(DRAFT, {}, AgeFast.build_network())
    RESNET18.load_into(model.network)

    examples = model.read_data(arguments.data / "utkface")
    examples = examples[:: len(examples) // 100 if arguments.quick else 1]
    parts = split(examples)
    prepared, usable = prepare(model, [example.path for example in examples], work, model.training_graph)
    training, validation = (np.flatnonzero(usable & (parts == part)) for part in (TRAINING, VALIDATION))
    schedule = Schedule(1, SCHEDULE.learning_rate) if arguments.quick else SCHEDULE
    spans = np.array([example.label for example in examples])
    history = train(
        model.network,
        prepared["inputs"],
        spans,
        (training, validation),
        schedule,
        work / "checkpoint.npz",
        SIDES,
    )

    round_kernels(model.network)
    model.files[SEEN] = pack_seen(fingerprints(examples)[usable & (parts != TEST)])
    model.store_weights()
    measurements = measure(model, [examples[row] for row in np.flatnonzero(parts == TEST)])
    if photos := sorted((arguments.data / "lfw").glob("*/*.jpg")):
        count = 10 if arguments.quick else LFW_PHOTOS
        measurements.append(measure_framing(model, photos[:: max(len(photos) // count, 1)][:count]))
    side = Image.open(examples[0].path).width
    model.revise(
        history=history,
        measurements=measurements,
        data=[
            f"UTKFace (Zhang, Song and Qi, CVPR 2017): {len(examples):,} face crops of {side} px. The "
            "published set has more, at 200 px; the shipped weights used a lossily re-encoded part of it.",
            "Its ages are its authors' labels: estimated by the DEX model, then checked by a person.",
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
    publish(model, arguments.out)


if __name__ == "__main__":
    main()
