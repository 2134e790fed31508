"""The shipped weights on people and a sensor that they never saw, enrolled as users would."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from training.gait.study import ENROLLED_WALKS, Walks
from zoo.gallery.cohort import FEW_PEOPLE
from zoo.gallery.people import turns
from zoo.gallery.store import Gallery
from zoo.inference.batching import Runner
from zoo.metrics.intervals import share
from zoo.store.manifest import Figure, Measurement
from zoo.tasks.gait.data import read_walk
from zoo.tasks.gait.model import GaitModel
from zoo.tasks.gait.skeletons.joints import CORE, JOINTS

_SHORT = slice(60, 180)  # four seconds, before the turn
_SIZES = (0.7, 0.85, 1.15)


def _doubled(frames: np.ndarray) -> np.ndarray:
    """With a frame midway between each two."""
    tracked = np.abs(frames).sum(axis=2, keepdims=True) > 0
    between = (frames[:-1] + frames[1:]) / 2 * (tracked[:-1] & tracked[1:])
    return np.stack([frames[:-1], between], 1).reshape(-1, *frames.shape[1:])


_CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "only the 13 core joints": lambda frames: frames * np.isin(range(len(JOINTS)), CORE)[:, None],
    "15 frames a second": lambda frames: read_walk(frames[::2], fps=15).frames,
    "15 frames a second, not stated": lambda frames: frames[::2],
    "60 frames a second, interpolated, not stated": _doubled,
    "four seconds": lambda frames: frames[_SHORT],
}


class _Answers(NamedTuple):
    """For some probes. One that was refused is neither right nor named."""

    right: np.ndarray  # whether its own person is the nearest
    named: np.ndarray
    is_known: np.ndarray
    people: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["_Answers"]) -> "_Answers":
        return cls(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def figures(self, part: str = "all") -> list[Figure]:
        known = self.is_known
        return [
            *share("rank-1", self.right[known], part, self.people[known]),
            *share("known people named", (self.right & self.named)[known], part, self.people[known]),
            *share("strangers named", self.named[~known], part, self.people[~known]),
        ]


@dataclass(frozen=True)
class _Bench:
    """A model, and some people's walks."""

    model: GaitModel
    run: Runner
    walks: Walks

    def templates(self, change: Callable[[np.ndarray], np.ndarray] = np.asarray) -> np.ndarray:
        """Each walk's template after a change, or NaN if it is refused."""
        rows = list(self.model.rows([change(frames) for frames in self.walks.frames], self.run))
        blank = next(row["template"] for row in rows if isinstance(row, dict)) * np.nan
        return np.array([row["template"] if isinstance(row, dict) else blank for row in rows])

    def enrolled(self, templates: np.ndarray, chosen: np.ndarray) -> GaitModel:
        rows = np.flatnonzero(chosen & ~np.isnan(templates[:, 0]))
        owners = [str(person) for person in self.walks.people[rows]]
        return self.model.with_gallery(Gallery(owners, templates[rows], rows.astype(np.uint64)))

    def answers(
        self, gallery: GaitModel, templates: np.ndarray, chosen: np.ndarray, members: np.ndarray
    ) -> _Answers:
        people, usable = self.walks.people[chosen], ~np.isnan(templates[chosen, 0])
        found = gallery.identify(tf.constant(np.nan_to_num(templates[chosen])))
        right = usable & (found["nearest"].numpy().astype(int) == people)
        return _Answers(right, usable & (found["identity"].numpy() != b""), np.isin(people, members), people)

    def in_groups(
        self, size: int, splits: Sequence[np.ndarray], step: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Galleries of `size` people in a row, starting at every `step`th: their people, and their walks."""
        for split in splits:
            for first in range(0, self.walks.count, step):
                members = (first + np.arange(size)) % self.walks.count
                yield members, split & np.isin(self.walks.people, members)

    def trials(
        self, size: int, splits: Sequence[np.ndarray], step: int, enrolled: np.ndarray, **probes: np.ndarray
    ) -> dict[str, _Answers]:
        """How such galleries answer for the walks that they lack, in each form of `probes`."""
        found: dict[str, list[_Answers]] = {title: [] for title in probes}
        for members, chosen in self.in_groups(size, splits, step):
            gallery = self.enrolled(enrolled, chosen)
            for title, templates in probes.items():
                found[title].append(self.answers(gallery, templates, ~chosen, members))
        return {title: _Answers.joined(parts) for title, parts in found.items()}

    def resized(self, templates: np.ndarray) -> dict[str, np.ndarray]:
        """The templates as they are, and those of the walks at other sizes."""
        return {"as recorded": templates} | {
            f"times {s}": self.templates(partial(np.multiply, s)) for s in _SIZES
        }


def _strangers_only(trials: dict[str, _Answers], prefix: str) -> list[Figure]:
    """All figures of the first trial, and of the others those of strangers."""
    figures = [answers.figures(f"{prefix}, {title}") for title, answers in trials.items()]
    return [*figures[0], *(f for each in figures[1:] for f in each if f.name == "strangers named")]


def on_kgbd(model: GaitModel, everyone: Walks, test: Walks) -> list[Measurement]:
    """The figures on KGBD: first the test people's, then all people's last walks."""
    run = model.runner(model.template_graph)
    bench, count, early = _Bench(model, run, test), test.count, [test.early]
    plain = bench.templates()
    changed = {title: bench.templates(change) for title, change in _CHANGES.items()}
    closed = bench.trials(count, early, count, plain, all=plain, **changed)

    few, half, sized, short = (
        min(FEW_PEOPLE, count - 1),
        count // 2,
        bench.resized(plain),
        changed["four seconds"],
    )
    strangers = [
        *_strangers_only(bench.trials(few, early, few, plain, **sized), f"{few} enrolled"),
        *_strangers_only(bench.trials(half, early, half, plain, **sized), f"{half} enrolled"),
        *bench.trials(few, early, few, short, all=short)["all"].figures(
            f"{few} enrolled, all walks cut to 4 s"
        ),
    ]

    bench = _Bench(model, run, everyone)
    plain = bench.templates()
    crowd = bench.trials(everyone.count, [~everyone.last], everyone.count, plain, all=plain)["all"]
    return [
        Measurement(
            title=f"{count} people it never trained on",
            method=f"The shipped weights, on KGBD. {ENROLLED_WALKS} walks of each are enrolled, and the "
            "others named: first as they are, and then changed.",
            figures=[figure for title, answers in closed.items() for figure in answers.figures(title)],
        ),
        Measurement(
            title="Strangers, at the threshold that enroll sets",
            method=f"The same people and walks, enrolled {few} or {half} at a time, each person once. The "
            "others are strangers, as recorded and with their skeletons scaled.",
            figures=strangers,
        ),
        Measurement(
            title=f"All {everyone.count} people enrolled",
            method="The shipped weights. Each person's last walk, which nothing was trained or tuned on, is "
            "named.",
            figures=crowd.figures(),
        ),
    ]


def on_calgary(model: GaitModel, walks: Walks) -> Measurement:
    """The figures on Kinect v2, where each person has two walks."""
    bench = _Bench(model, model.runner(model.template_graph), walks)
    plain, splits = bench.templates(), [turns(walks.people) == turn for turn in (0, 1)]
    closed = bench.trials(walks.count, splits, walks.count, plain, all=plain)["all"]
    few = min(FEW_PEOPLE, walks.count - 1)
    strangers = bench.trials(few, splits, 1, plain, **bench.resized(plain))
    return Measurement(
        title="Another sensor: Kinect v2 in Calgary",
        method=f"The shipped weights; nothing was trained or chosen on these {walks.count} people. A walk "
        "has 18 joints and lasts four seconds. One walk of each person is enrolled and the other "
        f"named, both ways round: with everyone enrolled, and then with each run of {few} people, to "
        "whom the others are strangers.",
        figures=[*closed.figures(f"{walks.count} enrolled"), *_strangers_only(strangers, f"{few} enrolled")],
    )
