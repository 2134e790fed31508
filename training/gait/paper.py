"""The tables of Sahak et al. (2020), on KGBD's test people."""

from pathlib import Path

import numpy as np
import tensorflow as tf
from matplotlib.figure import Figure as Canvas

from training.gait.study import Walks
from zoo.gallery.people import turns
from zoo.metrics.intervals import share
from zoo.store.manifest import Figure, Measurement
from zoo.tasks.gait.fitting import selection
from zoo.tasks.gait.pipeline import Tracking, find_cycles
from zoo.tasks.gait.skeletons.features import as_points, typical_cycle
from zoo.tasks.gait.skeletons.joints import POINTS

FOLDS = 5
KERNELS = ("linear", "poly", "rbf")
_PLACES = {"a quarter into the walk": 0.25, "half way, at the turn": 0.5, "three quarters in": 0.75}


def _table(cycles: list[np.ndarray]) -> np.ndarray:
    return np.array([as_points(cycle) for cycle in cycles])


def _nested(
    table: np.ndarray, people: np.ndarray, title: str, folds: int
) -> tuple[list[Figure], list[selection.Selection]]:
    """Nested cross-validation: the ranking, the scaling and every choice are made inside the fold."""
    kinds = {"best kernel": KERNELS} | {kind: (kind,) for kind in KERNELS}
    hits: dict[tuple[str, str], list[np.ndarray]] = {}
    fits, tests = [], [turns(people) % FOLDS == fold for fold in range(folds)]
    for test in tests:
        fits.append(fitted := selection.fit(table[~test], people[~test]))
        for row, allowed in kinds.items():
            for column, least in {"rank-1 with OLS": 0, "rank-1 with all 60 points": len(POINTS)}.items():
                tried = [c for c in fitted.accuracies if c.kernel.kind in allowed and c.k >= least]
                best = fitted.best(tried)
                hits.setdefault((row, column), []).extend(fitted.right(table, people, [best], [test]))
    groups = np.concatenate([people[test] for test in tests])
    figures = [
        share(column, np.concatenate(right), f"{title}, {row}", groups)[0]
        for (row, column), right in hits.items()
    ]
    return figures, fits


def _plain(
    tested: np.ndarray, more: list[np.ndarray], people: np.ndarray, title: str, folds: int
) -> list[Figure]:
    """A linear machine on all points. It trains on the other walks' rows of `tested`, and of `more`."""
    table, everyone = np.concatenate([tested, *more]), np.tile(people, 1 + len(more))
    hits: list[np.ndarray] = []
    groups = []
    for fold in range(folds):
        held = np.tile(turns(people) % FOLDS == fold, 1 + len(more))
        used = ~held | (np.arange(len(table)) < len(tested))
        scaling = selection.Selection.unranked(table[~held], everyone[~held])
        hits += scaling.right(table[used], everyone[used], [selection.PLAIN], [held[used]])
        groups.append(everyone[used & held])
    return share("rank-1", np.concatenate(hits), title, np.concatenate(groups))


def _typical(walks: list[np.ndarray]) -> np.ndarray:
    return _table([typical_cycle(tf.constant(cycles)) for cycles in walks])


def _why_one_is_harder(
    walks: list[np.ndarray], people: np.ndarray, others: list[np.ndarray], whose: np.ndarray, folds: int
) -> Measurement:
    def at(place: float) -> np.ndarray:
        return _table([cycles[int(place * len(cycles))] for cycles in walks])

    figures = _plain(typical := _typical(walks), [], people, "the typical cycle of the first half", folds)
    figures += _plain(typical, [at(0.125)], people, "the same, trained on two cycles a walk", folds)
    for title, place in _PLACES.items():
        figures += _plain(at(place), [], people, title, folds)
    table, size = _typical(others), people.max() + 1
    for first in range(0, whose.max() + 2 - size, size):
        rows = (whose >= first) & (whose < first + size)
        title = f"the typical cycle, people {size + first + 1} to {2 * size + first}"
        figures += _plain(table[rows], [], whose[rows] - first, title, folds)
    return Measurement(
        title="What decides the figure with one cycle",
        method="The same folds, with all 60 points and a linear kernel. The paper's people walk straight at "
        "the sensor, and it trains on nine cycles of each. KGBD's walk a curve, seen from the side, and give "
        "four. The last rows are other groups of KGBD's people, on whom the typical cycle's rule was chosen.",
        figures=figures,
    )


def _draw_counts(fits: dict[str, list[selection.Selection]], file: Path) -> None:
    def best(fit: selection.Selection, k: int, kind: str) -> float:
        return max(accuracy for c, accuracy in fit.accuracies.items() if (c.k, c.kernel.kind) == (k, kind))

    figure = Canvas((10, 4), layout="constrained")
    for axes, (cycles, folds) in zip(figure.subplots(1, 2, sharey=True), fits.items(), strict=True):
        for kind in KERNELS:
            means = [np.mean([best(fit, k, kind) for fit in folds]) for k in selection.COUNTS]
            axes.plot(selection.COUNTS, means, ".-", label=kind)
        axes.set(
            title=f"Cycles a walk: {cycles}", xlabel="points kept (k)", ylabel="accuracy on the inner folds"
        )
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(file)


def _first_points(fits: list[selection.Selection]) -> Measurement:
    ratios, figures = np.array([fit.ratios for fit in fits]), []
    for point in np.argsort(-ratios.mean(axis=0))[:10]:
        column = ratios[:, point]
        spread = {"value": column.mean(), "low": column.min(), "high": column.max()}
        figures.append(
            Figure(name="error reduction ratio", n=len(column), unit="", slice=POINTS[point], **spread)
        )
    method = "All cycles pooled. The mean over those folds, with the lowest and the highest in brackets."
    return Measurement(title="The first ten points", method=method, figures=figures)


def _cycles(frames: np.ndarray) -> np.ndarray:
    return find_cycles(frames, Tracking()).cycles.numpy()


def tables(test: Walks, others: Walks, out: Path, quick: bool) -> list[Measurement]:
    """The paper's protocol, with its 20 joints scaled frame by frame. Draws accuracy against k in `out`."""
    walks, folds = [_cycles(frames) for frames in test.frames], 1 if quick else FOLDS
    pooled, pooled_fits = _nested(_table([c.mean(axis=0) for c in walks]), test.people, "all cycles", folds)
    single, single_fits = _nested(_typical(walks), test.people, "one cycle", folds)
    _draw_counts({"all": pooled_fits, "one": single_fits}, out / "gait-ols-points.png")
    protocol = Measurement(
        title="The paper's protocol, on the first 30 people",
        method=f"Not the shipped ranking: in each of {FOLDS} folds of whole walks, the ranking, k, the "
        "kernel and C come from that fold's training walks. One cycle is the one nearest the median "
        "of those in the walk's first half, a rule chosen on other people.",
        figures=[*pooled, *single],
    )
    other_walks = [_cycles(frames) for frames in others.frames]
    causes = _why_one_is_harder(walks, test.people, other_walks, others.people, folds)
    return [protocol, causes, _first_points(pooled_fits)]
