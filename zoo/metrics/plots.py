"""Plots that any task uses. Figures are made without pyplot, so no window or global state."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator


def image_axes(pixels: np.ndarray, size: tuple[float, float]) -> tuple[Figure, Axes]:
    """A figure filled by `pixels`, with coordinates that run over `size` (width, height)."""
    width, height = size
    scale = np.clip(max(size), 700, 1800) / max(size) / 100
    figure = Figure((max(width * scale, 1), max(height * scale, 1)), dpi=100)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(pixels, cmap="gray", extent=(0, width, height, 0))
    axes.set_axis_off()
    return figure, axes


def draw_boxes(
    pixels: np.ndarray, size: tuple[int, int], boxes: Sequence[tuple[Sequence[float], str, str]], file: Path
) -> None:
    """An image with boxes, each given as its corners, its label and its colour."""
    figure, axes = image_axes(pixels, size)
    for (x0, y0, x1, y1), label, colour in boxes:
        axes.add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, edgecolor=colour, linewidth=2))
        ground = {"facecolor": colour, "edgecolor": "none", "pad": 1.5}
        side = "top" if y0 < 0.04 * size[1] else "bottom"
        axes.text(x0, y0, label, va=side, size=9, bbox=ground, parse_math=False)
    figure.savefig(file)


def draw_scores(kinds: dict[str, np.ndarray], threshold: float | None, file: Path) -> None:
    """A histogram of each kind's scores, and the threshold."""
    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    finite = {kind: scores[np.isfinite(scores)] for kind, scores in kinds.items()}
    bins = np.histogram_bin_edges(np.concatenate(list(finite.values())), 40).tolist()
    for kind, scores in finite.items():
        shares = np.full(len(scores), 1 / max(len(scores), 1))
        axes.hist(scores, bins, weights=shares, alpha=0.6, label=f"{kind}, n = {len(scores):,}")
    if threshold is not None:
        axes.axvline(threshold, color="k", linestyle=":", label="threshold")
    axes.set(xlabel="score", ylabel="share")
    axes.legend()
    figure.savefig(file)


def draw_history(history: Sequence[dict[str, float]], file: Path) -> None:
    """The loss curves, and a panel for each other validation figure."""
    last = history[-1]
    alone = [(name,) for name in last if name not in ("epoch", "loss", "val_loss")]
    # A validation loss of another kind would lie flat on the training loss's scale.
    apart = last.get("val_loss", np.inf) < last["loss"] / 20
    groups = [("loss",), ("val_loss",), *alone] if apart else [("loss", "val_loss"), *alone]
    figure = Figure((5 * len(groups), 3.6), layout="constrained")
    for axes, names in zip(figure.subplots(1, len(groups), squeeze=False)[0], groups, strict=True):
        for name in names:
            if points := [(row["epoch"], row[name]) for row in history if name in row]:
                validation = name.startswith("val_")
                label = "validation" if validation else "training (augmented)"
                axes.plot(
                    *zip(*points, strict=True),
                    ".-",
                    color="C1" if validation else "C0",
                    label=label,
                )
        axes.set(xlabel="epoch", ylabel=names[0].removeprefix("val_"))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(file)


def draw_confusion(counts: np.ndarray, truths: Sequence[str], answers: Sequence[str], file: Path) -> None:
    """A confusion matrix with each row scaled to 1."""
    totals = counts.sum(axis=1)
    shares = counts / np.maximum(totals, 1)[:, None]
    figure = Figure((7, 5), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), value in np.ndenumerate(shares):
        if totals[row]:
            axes.text(
                column,
                row,
                f"{value:.2f}",
                ha="center",
                va="center",
                color="w" if value > 0.5 else "k",
            )
    axes.set_xticks(range(len(answers)), answers, parse_math=False)
    axes.set_yticks(
        range(len(truths)),
        [f"{name}\nn = {n:,}" for name, n in zip(truths, totals, strict=True)],
        parse_math=False,
    )
    axes.set(xlabel="predicted", ylabel="labelled", title="Share of each labelled group")
    figure.savefig(file)
