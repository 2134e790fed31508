"""How good a set of verification scores is. A pair with no score, marked NaN, counts as wrong."""

from pathlib import Path

import numpy as np

from zoo.metrics.intervals import auc, balanced_threshold, bootstrap, share
from zoo.store.manifest import Figure


def worst_if_missing(same: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The scores, with each missing one wrong at every threshold."""
    return np.where(np.isnan(scores), np.where(same, -1e30, 1e30), scores)


def right_at(same: np.ndarray, scores: np.ndarray, threshold: float | np.ndarray) -> np.ndarray:
    """Which pairs a threshold calls correctly."""
    return (worst_if_missing(same, scores) >= threshold) == same


def right_over_folds(same: np.ndarray, scores: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """LFW's protocol: each fold is called at the balanced threshold of the others."""
    thresholds = np.array(
        [balanced_threshold(same[folds != f], scores[folds != f]) for f in range(folds.max() + 1)]
    )
    return right_at(same, scores, thresholds[folds])


def pair_figures(same: np.ndarray, scores: np.ndarray, threshold: float, part: str = "all") -> list[Figure]:
    """Accuracy, true and false accepts and precision at the threshold, and the AUC."""
    right = right_at(same, scores, threshold)
    return [
        *share("accuracy", right, part),
        *share("true accepts", right[same], part),
        *share("false accepts", ~right[~same], part),
        *share("precision", same[right == same], part),
        *bootstrap("AUC", auc, same, worst_if_missing(same, scores), unit="", part=part),
    ]


def draw_roc(curves: dict[str, dict[str, tuple[np.ndarray, np.ndarray]]], file: Path) -> None:
    """A panel for each title, with a curve for each named pair of labels and scores."""
    from matplotlib.figure import Figure as Canvas
    from sklearn.metrics import roc_curve

    figure = Canvas((4.6 * len(curves), 4.6), layout="constrained")
    for axes, title in zip(figure.subplots(1, len(curves), squeeze=False)[0], curves, strict=True):
        for name, (same, scores) in curves[title].items():
            axes.plot(*roc_curve(same, worst_if_missing(same, scores))[:2], label=name, linewidth=1.2)
        axes.set(title=title, xlabel="false accepts", ylabel="true accepts")
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right", fontsize=8)
    figure.savefig(file)
