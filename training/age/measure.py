"""An age model's figures on the test faces, as its card gives them."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from training.accelerated.plan import TEST
from training.age.learning.faces import FAIRFACE_BANDS, SOURCES
from training.age.study import TITLES, Judged, Study, evenly
from training.age.tune import coverage
from zoo.metrics.evaluation import answers
from zoo.metrics.intervals import bootstrap, share
from zoo.store.manifest import Figure, Measurement
from zoo.tasks.age.evaluate import age_figures, answered, is_right
from zoo.tasks.age.labels.groups import PAPER_GROUPS
from zoo.tasks.age.model import AgeModel
from zoo.tasks.age.results import AgeResult, Face

FAR_OFF = 12  # years
POSES = {"frontal": (0, 0.15), "turned aside": (0.15, 0.4), "profile": (0.4, np.inf)}  # of the nose


def _shrunk(side: int) -> Callable[[Image.Image], Image.Image]:
    return lambda image: image.resize((side, side), Image.Resampling.BOX)


POOR_CAMERAS: dict[str, Callable[[Image.Image], Image.Image]] = {
    **{f"face size: {side} px": _shrunk(side) for side in (24, 32, 48, 80)},
    "blurred by 2% of the side": lambda image: image.filter(ImageFilter.GaussianBlur(image.width / 50)),
    "grey": lambda image: image.convert("L"),
    "at 30% brightness": lambda image: image.point(lambda value: value * 0.3),
}


def test_split(model: AgeModel, source: str, faces: Judged) -> Measurement:
    """Accuracy in the source's own groups, with its slices, and the interval's coverage."""
    groups = SOURCES[source]
    figures = age_figures(faces.examples, faces.results(model, groups), groups)
    extra = share("80% interval holds the age", coverage(faces, model.settings.interval_tail))
    method = (
        f"The shipped weights, from file to answer, on {len(faces.examples):,} faces used for nothing else. "
        f"The {(~faces.found).sum()} that got no answer count as a wrong group, and have no error in years "
        "or interval. A group's accuracy is its recall. Gender and ethnicity are the data set's own fields."
    )
    if groups == FAIRFACE_BANDS:
        said = answered(faces.results(model, PAPER_GROUPS))[0]
        extra += share("children of 0-9 judged 10 or under", said[faces.spans[:, 1] < 10] == 0)
        method += (
            " The groups are its nine bands. For the interval, a face is given a random year of its band."
        )
    overall = sum(figure.slice == "all" for figure in figures)
    return Measurement(
        title=f"{TITLES[source]} test split",
        method=method,
        figures=[*figures[:overall], *extra, *figures[overall:]],
    )


def poses(model: AgeModel, study: Study, faces: Judged) -> Measurement:
    """How much of the error on FairFace is the detector's."""
    plan, rows = study.shop.plan, study.rows("fairface", TEST)
    places = {study.shop.data / plan["path"][row]: row for row in rows}
    rows = np.array([places[example.path] for example in faces.examples])
    left, right, nose = plan["landmarks"][rows, :3].transpose(1, 0, 2)
    turn = np.abs(np.sum((nose - left) * (right - left), 1) / np.sum((right - left) ** 2, 1) - 0.5)
    correct = is_right(faces.examples, faces.results(model, FAIRFACE_BANDS), FAIRFACE_BANDS)
    parts = {
        name: plan["usable"][rows] & (low <= turn) & (turn < high) for name, (low, high) in POSES.items()
    }
    figures: list[Figure] = []
    for name, part in {"all": np.ones(len(rows), bool), **parts}.items():
        figures += share("accuracy", correct[part], name) + share("no answer", ~faces.found[part], name)
        figures += share("share of the errors with no answer", ~faces.found[part & ~correct], name)
    method = (
        "FairFace's test faces. Poses are model-labelled, by where the detector puts the nose between the "
        f"eyes. The {(~plan['usable'][rows]).sum()} faces that even its lenient look misses have no pose."
    )
    return Measurement(title="The detector's share of the errors", method=method, figures=figures)


def poor_cameras(model: AgeModel, tests: dict[str, Judged], most: int, cameras: Sequence[str]) -> Measurement:
    """What is lost when the same faces are spoilt."""
    figures = []
    for source, faces in tests.items():
        groups, rows = SOURCES[source], evenly(range(len(faces.examples)), most)
        examples, grouped = [faces.examples[row] for row in rows], model.regrouped(groups.names)
        before = is_right(faces.examples, faces.results(model, groups), groups)[rows]
        for name in cameras:
            spoilt = [np.asarray(POOR_CAMERAS[name](Image.open(example.path))) for example in examples]
            after, part = is_right(examples, answers(grouped, spoilt), groups), f"{TITLES[source]}, {name}"
            figures += share("accuracy", after, part) + bootstrap(
                "accuracy lost", np.mean, 1.0 * before - after, part=part
            )
    method = (
        "An even sample of the test faces, spoilt before detection. A size is that of the whole tight crop."
    )
    return Measurement(title="Small faces and poor cameras", method=method, figures=figures)


def refusals(model: AgeModel, study: Study, part: int, most: int) -> Measurement:
    """How often a pet or a turned face gets an age."""
    pets = answers(model, study.paths("pets", part))
    figures = share("given an age", np.array([bool(r and r.faces) for r in pets]), "cats and dogs")
    for source in SOURCES:
        examples, name = study.examples(source, part, most), f"{TITLES[source]}, turned"
        turned = [np.rot90(np.asarray(Image.open(e.path)), 1 + n % 3) for n, e in enumerate(examples)]
        ages = [np.array([face.age for face in r.faces] if r else []) for r in model.predict(turned)]
        off = [
            ((a < e.label[0] - FAR_OFF) | (a > e.label[1] + FAR_OFF)).any()
            for a, e in zip(ages, examples, strict=True)
        ]
        figures += share("given an age", np.array([len(a) > 0 for a in ages]), name)
        figures += share(f"answered over {FAR_OFF} years off", np.array(off), name)
    method = (
        "Photos that nothing was trained on. A few of the pets' photos also show a person. The faces are "
        "turned by one, two or three quarters, with no EXIF tag."
    )
    return Measurement(title="No upright human face", method=method, figures=figures)


def _central(result: AgeResult | None, middle: float) -> Face | None:
    faces = result.faces if result else []
    return next((f for f in faces if f.box[0] < middle < f.box[2] and f.box[1] < middle < f.box[3]), None)


def framing(model: AgeModel, photos: Sequence[Path]) -> Measurement:
    """On LFW: how often the central face is found, and how far its age moves when it is cut out."""
    faces = [_central(r if isinstance(r, AgeResult) else None, 125) for r in model.stream(photos)]
    found = [(photo, face) for photo, face in zip(photos, faces, strict=True) if face]
    cut_out = [np.asarray(Image.open(photo).crop(face.box)) for photo, face in found]  # type: ignore[arg-type]
    _, ages = answered(answers(model, cut_out))
    moved = (ages - [face.age for _, face in found])[~np.isnan(ages)]
    return Measurement(
        title="Detection and framing",
        method=f"{len(photos):,} LFW photos, evenly spaced by name. Each is scored whole, and cut to the "
        "face's box. Their faces were among the unlabelled ones in training.",
        figures=[
            *share("central face found", np.array([face is not None for face in faces])),
            *share("found again when cut out", ~np.isnan(ages)),
            *bootstrap("mean change in age", np.mean, moved, unit="years"),
            *bootstrap("median size of the change", np.median, np.abs(moved), unit="years"),
        ],
    )
