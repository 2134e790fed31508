"""Plots that any task uses. Figures are made without pyplot, so no window or global state."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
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


def draw_history(history: Sequence[dict[str, float]], file: Path) -> None:
    """The loss curves, and a panel for each other validation figure."""
    others = [name for name in history[-1] if name not in ("epoch", "loss", "val_loss")]
    figure = Figure((5 * (1 + len(others)), 3.6), layout="constrained")
    panels = figure.subplots(1, 1 + len(others), squeeze=False)[0]
    for axes, names in zip(panels, [("loss", "val_loss"), *zip(others)], strict=True):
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
    axes.set_xticks(range(len(answers)), answers)
    axes.set_yticks(
        range(len(truths)), [f"{name}\nn = {n:,}" for name, n in zip(truths, totals, strict=True)]
    )
    axes.set(xlabel="predicted", ylabel="labelled", title="Share of each labelled group")
    figure.savefig(file)
