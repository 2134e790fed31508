"""A face model's figures on the test people, as its card gives them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import zoo
from training.face.calibrate import PHOTOS_A_PERSON
from training.face.study import Coded, Slice, Study
from zoo.data.examples import Example, fingerprints
from zoo.gallery.people import turns
from zoo.gallery.probes import probe
from zoo.gallery.store import Gallery
from zoo.learning.cache import keyed
from zoo.metrics.evaluation import answers
from zoo.metrics.intervals import balanced_threshold, share
from zoo.store.manifest import Figure, Measurement
from zoo.tasks.face.evaluate import pair_figures, right_over_folds
from zoo.tasks.face.model import FaceEmbed

_AGES = {"both aged 0-3": (0, 3.5), "both aged 4-12": (3.5, 12.5), "both aged 18 or more": (17.5, np.inf)}
_DRAWS = 5  # galleries of each size


def _accuracy(study: Study, folds: list[int]) -> Measurement:
    part, same = study.listed(*folds)
    scores = study.scores(part)
    refused = f"The {np.isnan(scores).sum()} pairs with a refused photo count as wrong."
    fold = study.lfw.others(study.lfw.last_fold)[1]
    if len(folds) > 1:
        right, answered = right_over_folds(same, scores, study.lfw.pair_folds), ~np.isnan(scores)
        return Measurement(
            title="LFW, every fold, at the balanced threshold",
            method="From file to score, with each fold called at the threshold that was most accurate on the "
            f"others, as papers report it. {refused} This is not the default threshold. The people of fold "
            f"{fold + 1} also helped to choose the scoring's form and the default threshold.",
            figures=share("accuracy", right, groups=part.people)
            + share("accuracy, less the refused pairs", right[answered], groups=part.people[answered]),
        )
    tuning, tuning_same = study.listed(fold)
    threshold = balanced_threshold(tuning_same, study.scores(tuning))
    return Measurement(
        title=f"LFW fold {folds[0] + 1}, at the balanced threshold",
        method=f"From file to score, at the threshold that was most accurate on fold {fold + 1}'s pairs, as "
        f"papers report it. {refused} This is not the default threshold.",
        figures=pair_figures(same, scores, threshold, people=part.people),
    )


def _accepted(study: Study, name: str, part: Slice, threshold: float | None = None) -> list[Figure]:
    threshold = study.model.manifest.threshold if threshold is None else threshold
    return share(name, study.scores(part) >= threshold, part.title, part.people)


def _ages(study: Study, faces: Coded) -> np.ndarray:
    """`age-fast`'s estimate for each photo, or NaN."""
    model, prints = zoo.load("age-fast"), fingerprints([Example(path, None) for path in faces.paths])
    if not (file := keyed(study.lfw.work / "ages.npy", prints, model.manifest.identity.checksum)).exists():
        results = answers(model, faces.paths)
        np.save(file, [result.faces[result.dominant_face].age if result else np.nan for result in results])
    return np.load(file)


def _true_accepts(study: Study, folds: list[int]) -> Measurement:
    listed, same = study.listed(*folds)
    genuine, faces = replace(listed, pairs=listed.pairs[same]), study.coded(study.fiw("test"))
    figures, ages = _accepted(study, "true accepts", genuine), _ages(study, faces)
    for rate in (0.1, 0.001):
        other = replace(genuine, title=f"LFW, set for {rate * 100:g}%")
        figures += _accepted(study, "true accepts", other, study.model.settings.impostors.threshold(rate))
    for title, (youngest, oldest) in _AGES.items():
        rows = np.flatnonzero((ages >= youngest) & (ages < oldest))
        if len(rows) > len(set(faces.people[rows])):
            figures += _accepted(study, "true accepts", study.genuine(f"families, {title}", faces, rows))
    method = (
        "Pairs of one person at the default threshold; a refused photo counts as a miss. The families are "
        "test families of Families in the Wild: small, tight crops, often years apart. Their ages are "
        "model-labelled, by age-fast."
    )
    return Measurement(title="True accepts", method=method, figures=figures)


def _false_accepts(study: Study, lfw: Coded) -> Measurement:
    faces, fairface = study.coded(study.fiw("test")), study.coded(study.fairface("test"))
    pairs = np.argwhere(
        np.triu(faces.groups[:, None] == faces.groups) & (faces.people[:, None] != faces.people)
    )
    pairs = np.random.default_rng(0).permutation(pairs[faces.usable[pairs].all(axis=1)])
    relatives = Slice("relatives, whom the rate does not cover", faces, pairs[: study.pairs_a_slice])
    slices = [*study.impostors("test", lfw), relatives]
    method = (
        "Pairs of two people within each slice, at the default threshold, among other people than set it. "
        "The first sixteen slices are FairFace's, by its annotators' labels, with ethnic groups from age 10 "
        f"up; {1 - fairface.usable.mean():.1%} of its photos were refused, and are left out. FairFace and "
        "UTKFace name no one, so a few of their pairs are of one person."
    )
    figures = [figure for part in slices for figure in _accepted(study, "false accepts", part)]
    return Measurement(title="False accepts", method=method, figures=figures)


def _drawn(faces: Coded, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The people of some galleries, those with a photo to spare first, and the people who are tried."""
    everyone, counts = np.unique(faces.people[faces.usable], return_counts=True)
    for seed in range(_DRAWS if size < len(everyone) else 0):
        order = np.random.default_rng(seed).random(len(everyone)) + (counts <= PHOTOS_A_PERSON)
        yield everyone[np.argsort(order)[:size]], faces.people


def _halves(faces: Coded) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Every second person of each group, and the whole group."""
    for group in np.unique(faces.groups):
        if len(members := np.unique(faces.people[faces.usable & (faces.groups == group)])) > 1:
            yield members[::2], members


def _naming(
    model: FaceEmbed, title: str, faces: Coded, galleries: Iterator[tuple[np.ndarray, np.ndarray]]
) -> list[Figure]:
    usable, trials = np.flatnonzero(faces.usable), []
    first = usable[turns(faces.people[usable]) < PHOTOS_A_PERSON]
    for members, tried in galleries:
        enrolled = first[np.isin(faces.people[first], members)]
        gallery = Gallery(
            [f"{person:07}" for person in faces.people[enrolled]], faces.codes[enrolled], enrolled
        )
        rows = np.setdiff1d(np.flatnonzero(np.isin(faces.people, tried)), enrolled)
        known = np.isin(faces.people[rows], members)
        places = np.where(known, np.searchsorted(np.sort(members), faces.people[rows]), -1)
        found, threshold = (
            probe(gallery, model.metric, faces.codes[rows], places),
            model.threshold_for(len(members)),
        )
        scores = np.where(known, np.where(found.right, found.own, -np.inf), found.other)
        trials.append((rows, known, faces.usable[rows] & (scores >= threshold)))
    if not trials:
        return []
    rows, known, named = map(np.concatenate, zip(*trials, strict=True))
    kinds = {"known people named": known, "strangers named": ~known & faces.usable[rows]}
    return [
        f for name, kind in kinds.items() for f in share(name, named[kind], title, faces.people[rows[kind]])
    ]


def _galleries(study: Study, model: FaceEmbed, lfw: Coded) -> Measurement:
    families, fairface = study.coded(study.fiw("test")), study.coded(study.fairface("test"))
    figures = [
        f for size in (3, 30, 300) for f in _naming(model, f"LFW, {size} people", lfw, _drawn(lfw, size))
    ]
    figures += _naming(
        model, "families, 100 people; relatives among the strangers", families, _drawn(families, 100)
    )
    figures += _naming(model, "half of one family; every stranger a relative", families, _halves(families))
    figures += _naming(
        model, "half of one FairFace slice; strangers of that slice", fairface, _halves(fairface)
    )
    method = (
        f"Galleries of test people, with up to {PHOTOS_A_PERSON} photos each, at the default threshold, "
        f"which is set to name 1% of strangers' faces. {_DRAWS} are drawn of each size. All other photos are "
        "probes: a known person's that is refused counts as a miss, and a stranger's is left out. "
        "FairFace holds some people twice, and those count as strangers named."
    )
    return Measurement(title="Galleries", method=method, figures=figures)


def measure(study: Study) -> None:
    """Put the figures on the model's card, ahead of any others. LFW counts whole unless it trained on LFW."""
    model, lfw = study.model, study.lfw
    training = [lfw.photos[row] for row in np.flatnonzero(lfw.photo_folds == 0)]
    folds = [lfw.last_fold] if model.has_seen(training).any() else list(range(lfw.last_fold + 1))
    faces = study.coded(study.folds(*folds))
    unseen = replace(
        faces, usable=faces.usable & ~np.isin(faces.people, study.folds(lfw.last_fold - 1).people)
    )
    parts = [_accuracy(study, folds), _true_accepts(study, folds), _false_accepts(study, unseen)]
    if isinstance(model, FaceEmbed):
        parts.append(_galleries(study, model, unseen))
    titles = {part.title for part in parts}
    model.revise(measurements=[*parts, *(m for m in model.manifest.measurements if m.title not in titles)])
