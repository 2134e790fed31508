"""`face-hybrid`, and the paper's table."""

from pathlib import Path
from typing import get_args

import numpy as np

import zoo
from training.accelerated.jobs import Workshop
from training.face.learning import hybrid as learning
from training.face.learning.faces import NAMED
from training.face.lfw import DATA, LIMITS, TERMS, Lfw
from training.face.plan import seen
from training.face.study import Study
from zoo.metrics.intervals import balanced_threshold
from zoo.store.folder import SEEN
from zoo.store.manifest import Manifest, Measurement
from zoo.tasks.face.architecture import HYBRID_SIDE, PORTION_SIDE, PORTIONS
from zoo.tasks.face.data import draw_pairs
from zoo.tasks.face.evaluate import pair_figures
from zoo.tasks.face.fitting.hybrid import features_of
from zoo.tasks.face.model import FaceHybrid
from zoo.tasks.face.plots import draw_roc
from zoo.tasks.face.verification.tops import Top, build_top, fit_top, top_scores

TOP_PAIRS = 700  # of one person among the validation families, and as many of two
RUNS = {
    "lateral": "lateral",
    "layered": "layered",
    "stack": "stack",
    "listed": "lateral, from pairs.txt alone",
}

Curves = dict[str, tuple[np.ndarray, np.ndarray]]

DRAFT = Manifest(
    name="face-hybrid",
    architecture="face-hybrid",
    summary="Same person or not, by the hybrid ConvNets of Kamaru Zaman et al. (2019).",
    limits=[
        "It reproduces a paper, and cannot search a gallery. For real use, take face-sface or face-embed.",
        *LIMITS,
    ],
    data=DATA,
    terms=[TERMS],
)


def _model(shop: Workshop, run: str) -> FaceHybrid:
    network = shop.restore(run, zoo.build("face-hybrid", pairing=learning.RECIPES[run].pairing))
    model = FaceHybrid(DRAFT, {}, network)
    model.top = build_top("mlp")
    return model


def _column(model: FaceHybrid, study: Study, test: int, run: str) -> tuple[Measurement, Curves]:
    """One run's column of the paper's table, and its ROC curves. The model gets its MLP."""
    recipe, validation = learning.RECIPES[run], study.lfw.others(test)[1]
    (tuning, tuning_same), (final, same) = study.listed(validation), study.listed(test)
    judged = [features_of(model, part.faces.codes, part.pairs) for part in (tuning, final)]
    usable = [part.faces.usable[part.pairs].all(axis=1) for part in (tuning, final)]
    fitting = [(judged[0][usable[0]], tuning_same[usable[0]])]
    if not recipe.listed:
        families = study.coded(study.fiw("validation"))
        pairs = draw_pairs(families.people, np.flatnonzero(families.usable), most=TOP_PAIRS)
        fitting.append((features_of(model, families.codes, pairs.rows), pairs.same))
    features, labels = map(np.concatenate, zip(*fitting, strict=True))
    tops = {kind: fit_top(kind, features, labels, study.lfw.work / "top.npz") for kind in get_args(Top)}
    columns = {
        f"ConvNet {n + 1}, {portion}": [part.reshape(-1, 8, 4, 2)[:, :, n, 1].mean(axis=1) for part in judged]
        for n, portion in enumerate(PORTIONS)
    } | {f"top: {kind}": [np.asarray(top_scores(top, part)) for part in judged] for kind, top in tops.items()}
    figures, curves = [], {}
    for name, column in columns.items():
        known, scores = (np.where(ok, part, np.nan) for ok, part in zip(usable, column, strict=True))
        figures += pair_figures(same, scores, balanced_threshold(tuning_same, known), name, final.people)
        curves[name] = same, scores
    model.use_top(tops["mlp"])
    method = (
        f"Fold {test + 1}, uncorrected, at each row's balanced threshold from fold {validation + 1}. The "
        f"ConvNets had {recipe.identities.steps:,} steps on identities and {recipe.pace.steps:,} on pairs. "
        f"The tops were fitted on {len(labels):,} pairs of validation people. "
    ) + (
        "As in the paper, there are no identities and no outside data; unlike it, the faces are aligned."
        if recipe.listed
        else "Unlike the paper's, this protocol uses identities, alignment and outside data."
    )
    return Measurement(title=f"The paper's table: {RUNS[run]}", method=method, figures=figures), curves


def train(shop: Workshop, lfw: Lfw, test: int, out: Path | None) -> FaceHybrid:
    """The lateral model for this test fold. With `out`, the whole table too."""
    runs = list(RUNS)[: None if out and not lfw.quick else 1]
    shop.learn(learning, *runs)
    study = Study(model := _model(shop, "lateral"), shop.data, lfw)  # every run takes the same crops
    columns = {
        run: _column(model if run == "lateral" else _model(shop, run), study, test, run) for run in runs
    }
    if out:
        draw_roc(
            {run: curves for run, (_, curves) in columns.items() if run != "listed"},
            out / "face-hybrid-roc.png",
        )
    model.files[SEEN] = seen(shop.data, shop.plan, *NAMED, "fairface")
    recipe = learning.RECIPES["lateral"]
    model.revise(
        measurements=[table for table, _ in columns.values()],
        training=[
            f"Four ConvNets on portions of an aligned RGB crop of {HYBRID_SIDE} px ({', '.join(PORTIONS)}), "
            f"each {PORTION_SIDE} px a face, side by side.",
            "Their first six blocks learnt who each training face is, by the CosFace loss. The whole then "
            f"learnt {recipe.pace.steps * learning.PAIRS:,} pairs, drawn afresh and spoilt by blur, grey, "
            f"poor light and occlusion. {recipe.hard:.0%} of the pairs of two people were of look-alikes.",
            "The MLP was fitted on pairs of validation people, whom the ConvNets did not see.",
            "Reproduce with: python -m training.face",
        ],
    )
    return model
