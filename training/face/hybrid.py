"""`face-hybrid`, and the paper's table."""

from pathlib import Path
from typing import get_args

import keras
import numpy as np

import zoo
from training.face.lfw import DATA, LIMITS, TERMS, Crops, Lfw
from zoo.learning.loop import Schedule, best_epoch
from zoo.metrics.intervals import balanced_threshold
from zoo.store.manifest import Manifest, Measurement
from zoo.store.weights import round_kernels
from zoo.tasks.face.architecture import HYBRID_SIDE, PORTIONS, Pairing, start_by_comparing
from zoo.tasks.face.evaluate import pair_figures
from zoo.tasks.face.fitting.hybrid import features_of, train_convnets
from zoo.tasks.face.model import FaceHybrid
from zoo.tasks.face.plots import draw_roc
from zoo.tasks.face.verification.tops import Top, build_top, fit_top, top_scores

SCHEDULE = Schedule(epochs=50, learning_rate=2e-3, batch_size=64, weight_decay=0.1)

Curves = dict[str, tuple[np.ndarray, np.ndarray]]

DRAFT = Manifest(
    name="face-hybrid",
    architecture="face-hybrid",
    summary="Same person or not, by the hybrid ConvNets of Kamaru Zaman et al. (2019).",
    limits=[
        "It reproduces a paper. It learnt from LFW alone, and cannot search a gallery. For real use, take "
        "face-sface.",
        *LIMITS,
    ],
    data=DATA,
    terms=[TERMS],
)


def _untrained(pairing: Pairing) -> FaceHybrid:
    keras.utils.set_random_seed(0)
    model = FaceHybrid(DRAFT, {}, start_by_comparing(zoo.build("face-hybrid", pairing=pairing), pairing))
    model.top = build_top("mlp")
    return model


def _one_pairing(
    lfw: Lfw, crops: Crops, test: int, pairing: Pairing
) -> tuple[FaceHybrid, Measurement, Curves]:
    """The pairing's model with the MLP on top, its column of the paper's table, and its ROC curves."""
    model, (training, validation) = _untrained(pairing), lfw.others(test)
    cut = len(training) * 3 // 4
    first, second = (lfw.pairs_of(*folds, crops=crops) for folds in (training[:cut], training[cut:]))
    faces, schedule = model.codes_of(crops.pixels, np.flatnonzero(crops.usable)), lfw.schedule(SCHEDULE)
    history = train_convnets(model, faces, first, second, schedule, lfw.work / f"{pairing}-{test}.npz")
    round_kernels(model.network)

    tuning, final = lfw.pairs_of(validation), lfw.pairs_of(test)
    fitting, *judged = (features_of(model, faces, pairs.rows) for pairs in (second, tuning, final))
    tops = {
        k: fit_top(k, fitting, second.same, lfw.work / f"{pairing}-{test}-top.npz") for k in get_args(Top)
    }
    columns = {
        f"ConvNet {n + 1}, {portion}": [part.reshape(-1, 8, 4, 2)[:, :, n, 1].mean(axis=1) for part in judged]
        for n, portion in enumerate(PORTIONS)
    } | {f"top: {kind}": [np.asarray(top_scores(top, part)) for part in judged] for kind, top in tops.items()}
    figures, curves = [], {}
    for name, column in columns.items():
        known, scores = (
            np.where(crops.usable[pairs.rows].all(axis=1), part, np.nan)
            for pairs, part in zip((tuning, final), column, strict=True)
        )
        threshold = balanced_threshold(tuning.same, known)
        figures += pair_figures(final.same, scores, threshold, name, lfw.people[final.rows])
        curves[name] = final.same, scores

    model.use_top(tops["mlp"])
    model.revise(
        history=history,
        training=[
            f"Four ConvNets on portions of an aligned grey crop of {HYBRID_SIDE} px "
            f"({', '.join(PORTIONS)}), joined {pairing}, on {len(first.same):,} pairs of pairs.txt for "
            f"{schedule.epochs} epochs. An epoch shows each pair in one arrangement. Epoch "
            f"{best_epoch(history)} did best on {len(second.same):,} pairs of other people, on which the "
            "MLP was then fitted."
        ],
    )
    method = f"Fold {test + 1}, uncorrected, at each row's balanced threshold from fold {validation + 1}."
    return model, Measurement(title=f"The paper's table: {pairing}", method=method, figures=figures), curves


def train(lfw: Lfw, test: int, out: Path | None) -> tuple[FaceHybrid, np.ndarray]:
    """The lateral model for this test fold, and which pairs it gets right. With `out`, the table too."""
    crops = lfw.crops(_untrained("lateral"), "hybrid")
    pairings = get_args(Pairing)[: None if out and not lfw.quick else 1]
    models, tables, curves = zip(
        *(_one_pairing(lfw, crops, test, pairing) for pairing in pairings), strict=True
    )
    if out:
        draw_roc(dict(zip(pairings, curves, strict=True)), out / "face-hybrid-roc.png")
    model = models[0]
    right = lfw.finish(model, crops, test)
    notes = [*model.manifest.training, "Reproduce with: python -m training.face"]
    model.revise(measurements=list(tables), training=notes)
    return model, right
