"""Pictures of how well faces are verified."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from zoo.metrics.plots import draw_scores
from zoo.tasks.face.evaluate import worst_if_missing


def draw_roc(curves: dict[str, dict[str, tuple[np.ndarray, np.ndarray]]], file: Path) -> None:
    """A panel for each title, with a curve for each named pair of labels and scores."""
    figure = Figure((4.6 * len(curves), 4.6), layout="constrained")
    for axes, title in zip(figure.subplots(1, len(curves), squeeze=False)[0], curves, strict=True):
        for name, (same, scores) in curves[title].items():
            axes.plot(*roc_curve(same, worst_if_missing(same, scores))[:2], label=name, linewidth=1.2)
        axes.set(title=title, xlabel="false accepts", ylabel="true accepts")
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right", fontsize=8)
    figure.savefig(file)


def draw_pair_scores(
    same: np.ndarray, scores: np.ndarray, threshold: float | None, folder: Path
) -> list[Path]:
    """Draw both kinds of pair's scores and, if there are both, the ROC curve. Returns the files."""
    files = [folder / "scores.png"]
    draw_scores({"one person": scores[same], "two people": scores[~same]}, threshold, files[0])
    if 0 < same.sum() < len(same):
        files.append(folder / "roc.png")
        draw_roc({"ROC": {"all pairs": (same, scores)}}, files[1])
    return files
