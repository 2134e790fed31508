"""What both age models share: the split, the test, and the card's words."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from zoo.data.examples import Example, fingerprints, pack_seen
from zoo.data.splits import join_groups, near_duplicates, stable_fraction
from zoo.learning.prepare import prepare
from zoo.metrics.evaluation import answers
from zoo.metrics.intervals import bootstrap
from zoo.store.folder import SEEN
from zoo.store.manifest import Manifest, Measurement, Terms
from zoo.tasks.age.evaluate import is_right
from zoo.tasks.age.labels.groups import GROUPS
from zoo.tasks.age.model import AgeModel

TEST, VALIDATION, TRAINING = range(3)
SPLIT_AT = (0.11, 0.18)
DUPLICATE_LIKENESS = 0.78  # low enough to join many pairs of different people too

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
    ],
)


def split(examples: Sequence[Example]) -> np.ndarray:
    """Each example's part, fixed by a hash of the first name among its near-duplicates."""
    pictures = (np.asarray(Image.open(example.path)) for example in examples)
    groups = join_groups([None] * len(examples), near_duplicates(pictures, DUPLICATE_LIKENESS))
    return np.digitize([stable_fraction(examples[first].path.name) for first in groups], SPLIT_AT)


def measure(
    model: AgeModel, test: Sequence[Example], cameras: Collection[str] = POOR_CAMERAS
) -> list[Measurement]:
    """The figures on the test split, as it is and through poor cameras."""
    results = answers(model, [example.path for example in test])
    poor = []
    for name in cameras:
        spoil = POOR_CAMERAS[name]
        spoilt = answers(model, [np.asarray(spoil(Image.open(example.path))) for example in test])
        figures = [figure for figure in model.figures(test, spoilt) if figure.slice == "all"][:2]
        figures += bootstrap(
            "accuracy lost",
            np.mean,
            1.0 * is_right(test, results, model.groups) - is_right(test, spoilt, model.groups),
        )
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


@dataclass(frozen=True)
class Study:
    """UTKFace as one model sees it: the examples, their parts and their crops."""

    examples: list[Example]
    parts: np.ndarray
    usable: np.ndarray
    crops: np.ndarray

    @classmethod
    def read(cls, model: AgeModel, data: Path, work: Path, quick: bool) -> "Study":
        """Split the examples, then cut out their faces with the model's own graph."""
        examples = model.read_data(data / "utkface")
        examples = examples[:: len(examples) // 60 if quick else 1]
        parts, paths = split(examples), [example.path for example in examples]
        prepared, usable = prepare(model, paths, work, model.training_graph)
        return cls(examples, parts, usable, prepared["inputs"])

    @property
    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The usable training and validation rows."""
        training, validation = (
            np.flatnonzero(self.usable & (self.parts == p)) for p in (TRAINING, VALIDATION)
        )
        return training, validation

    @property
    def spans(self) -> np.ndarray:
        """Each example's youngest and oldest possible age."""
        return np.array([example.label for example in self.examples])

    @property
    def test(self) -> list[Example]:
        """The test split, with the faces that the detector misses."""
        return [self.examples[row] for row in np.flatnonzero(self.parts == TEST)]

    def sign(self, model: AgeModel) -> None:
        """Store the model's weights, and record what it learnt from."""
        model.files[SEEN] = pack_seen(fingerprints(self.examples)[self.usable & (self.parts != TEST)])
        model.store_weights()
        side = Image.open(self.examples[0].path).width
        model.revise(
            data=[
                f"UTKFace (Zhang, Song and Qi, CVPR 2017): {len(self.examples):,} face crops of {side} px. "
                "The published set has more, at 200 px; the shipped weights used a lossily re-encoded part "
                "of it.",
                "Its ages are its authors' labels: estimated by the DEX model, then checked by a person.",
            ]
        )
