"""Correct a face model's scores for look-alikes, and set its thresholds for the worst slice.

The correction is fitted on FairFace's training part alone. The validation parts choose among its forms and
set the thresholds.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import Ridge

from training.face.study import Coded, Slice, Study
from zoo.data.examples import Example, fingerprints, pack_seen, unpack_seen
from zoo.gallery.metric import Cosine, person_means
from zoo.gallery.people import turns
from zoo.store.folder import SEEN
from zoo.store.manifest import Terms
from zoo.tasks.face.model import FaceEmbed
from zoo.tasks.face.verification.crowding import Crowding
from zoo.tasks.face.verification.joint_bayes import JointBayes
from zoo.tasks.face.verification.rates import Tail
from zoo.tasks.face.verification.verifier import Verifier
from zoo.tasks.face.verification.whitening import Whitened

CROWDS = 48
LEAST_CROWD = 20  # faces; a smaller crowd's centre would say too much of each
TRUSTED_RATE = 0.003  # in a set that names no one, up to one pair in a thousand is of one person
PHOTOS_A_PERSON = 3  # enrolled, in a gallery
NOTES = ("Scores are", "The threshold,")  # how the card's notes from here start
DATA = (
    "The scoring's correction comes from FairFace alone. Thresholds and figures also use LFW, Families in "
    "the Wild (Robinson et al., 2016) and UTKFace (Zhang, Song and Qi, 2017). Ours are lossily re-encoded "
    "parts of these sets."
)
TERMS = Terms(
    licence="CC-BY-4.0",
    text="The correction for look-alikes holds statistics of FairFace (Karkkainen and Joo, WACV 2021).",
)


class Form(NamedTuple):
    """One way to score: an embedder's metric, and the correction."""

    words: str
    metric: Cosine | None
    crowding: Crowding | None

    def apply(self, model: Verifier) -> None:
        """Make the model score in this way."""
        if self.metric and isinstance(model, FaceEmbed):
            model.use_metric(self.metric)
        model.use_crowding(self.crowding)


def crowds(vectors: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The mean of `members` in each of the k-means clusters of `vectors` that is large enough."""
    labels = KMeans(min(CROWDS, len(vectors) // (2 * LEAST_CROWD)), n_init=3, random_state=0).fit_predict(
        vectors
    )
    return person_means(members, labels)[np.bincount(labels) >= LEAST_CROWD]


def _embedder_forms(model: FaceEmbed, faces: Coded) -> Iterator[Form]:
    """A centre is its crowd's mean key, so a face's likeness to it is its mean score with that crowd."""
    codes, plain = faces.codes[faces.usable], model.plain_metric
    metrics: dict[str, Cosine] = {"Joint Bayesian": plain}
    if not isinstance(plain, JointBayes):
        metrics = {
            "cosine": Cosine(),
            "centred": Whitened.fit(codes, 0),
            "whitened": Whitened.fit(codes, 0.5),
        }
    for name, metric in metrics.items():
        queries, keys = np.asarray(metric.queries(codes)), np.asarray(metric.keys(codes))
        centres = crowds(queries[:, : codes.shape[1]], keys)
        knee = np.median((queries @ centres.T).max(axis=1))
        yield Form(f"{name}, uncorrected", metric, None)
        for slope in (0.5, 0.75, 1.0, 1.25):
            crowding = Crowding(centres, np.zeros(len(centres)), np.array([knee, 0.5, slope]))
            yield Form(f"{name}, slope {slope:g}", metric, crowding)


def _hybrid_forms(study: Study, faces: Coded) -> Iterator[Form]:
    """Its scores are no dot products, so the penalty is a regression of impostors' scores on likenesses."""
    study.model.use_crowding(None)
    vectors = study.vectors(faces)
    centres = crowds(vectors[faces.usable], vectors[faces.usable])
    likeness = vectors @ centres.T
    past = likeness.max(axis=1) - (knee := np.median(likeness.max(axis=1)[faces.usable]))
    terms, slices = np.c_[likeness, past.clip(max=0), past.clip(min=0)], study.by_group(faces, 0.6)
    pairs, scores = (
        np.concatenate([s.pairs for s in slices]),
        np.concatenate([study.scores(s) for s in slices]),
    )
    fitted = Ridge(1.0).fit(terms[pairs].sum(axis=1), scores).coef_
    yield Form("uncorrected", None, None)
    for strength in (0.5, 1.0, 1.5, 2.0, 3.0):
        crowding = Crowding(centres, strength * fitted[:-2], np.r_[knee, strength * fitted[-2:]])
        yield Form(f"strength {strength:g}", None, crowding)


def cautious_tail(scores: np.ndarray, people: np.ndarray, rate: float, trusted: float) -> Tail:
    """The tail of pairs of `people` (n, 2), with every rate lowered by the standard error that `rate` has.

    A few people draw most of the false accepts, so that error follows the number of people.
    """
    tail = Tail.of(scores, trusted)
    accepted = np.repeat(scores >= tail.threshold(rate), 2)
    members = np.unique(people, return_inverse=True)[1].ravel()
    error = np.sqrt(np.sum(np.bincount(members, accepted - accepted.mean()) ** 2)) / len(scores)
    return tail.model_copy(update={"scores": [tail.threshold(r / (1 + error / rate)) for r in tail.rates]})


def _trusted(part: Slice) -> float:
    return 0.0 if part.names else TRUSTED_RATE


def _worst_tail(study: Study, slices: list[Slice]) -> Tail:
    rate = study.model.settings.false_accept_rate
    return Tail.worst([cautious_tail(study.scores(s), s.people, rate, _trusted(s)) for s in slices])


def _against_means(model: FaceEmbed, faces: Coded) -> Tail:
    """Photos against other people's mean templates, relatives' included."""
    people = np.unique(faces.people[faces.usable], return_inverse=True)[1]
    codes, enrolled = faces.codes[faces.usable], turns(people) < PHOTOS_A_PERSON
    keys = model.metric.keys(person_means(codes[enrolled], people[enrolled]))
    strangers = (people[:, None] != np.arange(len(keys))) & (np.bincount(people) > 1)
    return Tail.of(np.asarray(model.metric.search(codes, keys))[strangers])


def calibrate(study: Study) -> None:
    """Give the model the form that accepts most pairs of one person at its threshold, and that threshold."""
    model, fold = study.model, study.lfw.others(study.lfw.last_fold)[1]
    training, lfw = study.coded(study.fairface("training")), study.coded(study.folds(fold))
    named = [lfw, study.coded(study.fiw("validation"))]
    impostors = study.impostors("validation", lfw)
    genuine = [study.genuine(faces.name, faces, np.flatnonzero(faces.usable)) for faces in named]
    forms = (
        _embedder_forms(model, training) if isinstance(model, FaceEmbed) else _hybrid_forms(study, training)
    )
    tried = []
    for form in list(forms):
        form.apply(model)
        threshold = _worst_tail(study, impostors).threshold(model.settings.false_accept_rate)
        tried.append((float(np.mean([np.mean(study.scores(part) >= threshold) for part in genuine])), form))
    best = max(tried, key=lambda trial: trial[0])[1]
    best.apply(model)

    used = {faces.name: faces.paths for faces in (training, *(part.faces for part in impostors))}
    prints = fingerprints([Example(path, None) for paths in used.values() for path in paths])
    model.files[SEEN] = pack_seen(unpack_seen(model.files[SEEN]), prints)
    model.set(impostors=_worst_tail(study, impostors))
    if isinstance(model, FaceEmbed):  # the sum over a gallery's people errs on the safe side by itself
        tails = [Tail.of(study.scores(part), _trusted(part)) for part in impostors]
        means = [_against_means(model, faces) for faces in named]
        model.set(gallery_impostors=Tail.worst([*tails, *means]))
    corrected = "not corrected for look-alikes"
    if best.crowding:
        corrected = (
            f"corrected for look-alikes, by {len(best.crowding.centres)} means of {LEAST_CROWD} or more "
            f"among {training.usable.sum():,} FairFace faces"
        )
    note = (
        f"Scores are {corrected}. The form is: {best.words}. The true accepts on validation people of LFW "
        "and Families in the Wild, at each form's own threshold, were: "
        f"{'; '.join(f'{form.words} {accepts:.1%}' for accepts, form in tried)}."
    )
    kept = [line for line in model.manifest.training if not line.startswith(NOTES)]
    model.revise(
        training=[*kept, note, model.threshold_note],
        data=[*(line for line in model.manifest.data if line != DATA), DATA],
        terms=[*(terms for terms in model.manifest.terms if terms != TERMS), TERMS],
    )
