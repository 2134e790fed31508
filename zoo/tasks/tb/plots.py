"""Pictures of chest X-ray answers and of their evaluation."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from zoo.data.examples import Example
from zoo.metrics.intervals import auc, bootstrap, resamples, share, slices
from zoo.metrics.plots import image_axes
from zoo.tasks.tb.evaluate import scored
from zoo.tasks.tb.results import NOTICE, TbResult
from zoo.vision.preview import preview

_GRID = np.linspace(0, 1, 201)
_MOST_CURVES = 10


def draw_film(source: object, lungs: np.ndarray, heat: np.ndarray | None, caption: str, file: Path) -> None:
    """The film under the lungs' outline and, if given, a heat map from 0 to 1."""
    pixels, (width, height) = preview(source)
    figure, axes = image_axes(pixels, (width, height))
    extent = (0, width, height, 0)
    if heat is not None:
        small = cv2.resize(heat, (512, 512), interpolation=cv2.INTER_AREA)
        axes.imshow(colormaps["autumn"](small, alpha=0.6 * small.clip(0, 1)), extent=extent)
        caption += "; Grad-CAM in yellow"
    outline = cv2.resize(lungs.astype(np.uint8) * 255, (512, 512), interpolation=cv2.INTER_AREA)
    across, down = ((np.arange(512) + 0.5) / 512 * side for side in (width, height))
    axes.contour(across, down, outline, [127], colors="cyan", linewidths=1)
    label = {"facecolor": "black", "alpha": 0.7, "edgecolor": "none"}
    figure.text(
        0.01,
        0.01,
        f"{caption}\n{NOTICE}",
        color="white",
        size=1.3 * figure.get_figwidth(),
        va="bottom",
        bbox=label,
    )
    figure.savefig(file)


def _panels(figure: Figure, examples: Sequence[Example]) -> Iterator[tuple[Axes, str, np.ndarray]]:
    """A panel for all films and one for each attribute; in each, its curves' names and rows."""
    parts = {"all films": [("all", np.ones(len(examples), bool))]}
    for title, rows in slices([example.attributes for example in examples]):
        key, _, value = title.partition(": ")
        parts.setdefault(f"by {key}", []).append((value.replace("$", r"\$"), rows))
    figure.set_size_inches(4.4 * len(parts), 4.6)
    figure.set_layout_engine("constrained")
    for axes, (title, curves) in zip(
        figure.subplots(1, len(parts), squeeze=False)[0], parts.items(), strict=True
    ):
        axes.plot([0, 1], [0, 1], ":", color="grey")
        axes.set(title=title, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        for name, rows in curves[:_MOST_CURVES]:
            yield axes, name, rows
        if axes.get_legend_handles_labels()[0]:
            axes.legend(loc="lower right", fontsize=8)


def _sensitivities(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    false, true, _ = roc_curve(truth, scores, drop_intermediate=False)
    return true[np.searchsorted(false, _GRID, side="right") - 1]


def draw_roc(examples: Sequence[Example], results: Sequence[TbResult | None], file: Path) -> None:
    """ROC curves with 95% bootstrap bands. A dot marks the model's threshold."""
    labels, probabilities, calls = scored(examples, results)
    figure = Figure()
    for axes, name, rows in _panels(figure, examples):
        axes.set(xlabel="1 - specificity", ylabel="sensitivity")
        truth, scores = labels[rows], probabilities[rows]
        for area in bootstrap("AUC", auc, truth, scores, unit=""):
            draws = [d for d in islice(resamples(len(truth)), 200) if 0 < truth[d].sum() < len(d)]
            band = np.percentile([_sensitivities(truth[d], scores[d]) for d in draws], [2.5, 97.5], axis=0)
            (line,) = axes.plot(
                _GRID, _sensitivities(truth, scores), label=f"{name}, n = {area.n}: {area.text()}"
            )
            axes.fill_between(_GRID, *band, color=line.get_color(), alpha=0.15, linewidth=0)
            axes.plot(*(calls[rows][truth == side].mean() for side in (0, 1)), "o", color=line.get_color())
    figure.savefig(file)


def draw_calibration(examples: Sequence[Example], results: Sequence[TbResult | None], file: Path) -> None:
    """The share of TB among films of like probability, with 95% intervals. Refused films are left out."""
    truth, probabilities, _ = scored(examples, results)
    answered = np.array([result is not None for result in results])
    bins = np.minimum(probabilities * 5, 4).astype(int)
    figure = Figure()
    for axes, name, rows in _panels(figure, examples):
        axes.set(xlabel="tb_probability", ylabel="share with TB")
        filled = [inside for step in range(5) if (inside := rows & answered & (bins == step)).any()]
        seen = [share("", truth[inside])[0] for inside in filled]
        errors = [[f.value - f.low for f in seen], [f.high - f.value for f in seen]]
        claimed = [probabilities[inside].mean() for inside in filled]
        axes.errorbar(
            claimed, [f.value for f in seen], errors, fmt="o-", capsize=2, elinewidth=0.7, label=name
        )
    figure.savefig(file)


def draw_dice(scores: np.ndarray, file: Path) -> None:
    """A histogram of the films' Dice coefficients."""
    figure = Figure((6, 4), layout="constrained")
    axes = figure.subplots()
    axes.hist(scores, 40, range=(min(scores.min(), 0.8), 1))
    axes.set(xlabel="Dice (0 for a refused film)", ylabel="films")
    figure.savefig(file)
