"""Naming a walk from its file and its array, and the OLS ranking beside scikit-learn's forward selection."""

import tempfile
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression

import zoo
from benchmarks.timing import Comparison, beside, medians
from zoo.ops.ols import error_reduction
from zoo.tasks.gait.data import read_walk
from zoo.tasks.gait.model import GaitModel
from zoo.tasks.gait.skeletons.features import PHASES
from zoo.tasks.gait.skeletons.joints import JOINTS


def _forms(kgbd: Path, folder: Path) -> dict[str, Path]:
    """A KGBD walk's first 600 frames as it is published, and some frames as wide tables."""
    (long := folder / "long.txt").write_text("".join(kgbd.read_text().splitlines(True)[: 600 * len(JOINTS)]))
    rows, header = (
        read_walk(long).frames.reshape(600, -1),
        ",".join(f"{j} {a}" for j in JOINTS for a in "xyz"),
    )
    forms = {"KGBD's long table": long}
    for title, table in {"a wide table": rows, "a short wide table": rows[:120]}.items():
        forms[title] = folder / f"{len(table)}.csv"
        np.savetxt(forms[title], table, "%.4f", ",", header=header, comments="")
    return forms


def run(arguments: Namespace) -> Iterator[Comparison]:
    """Thirty people are enrolled. The peer scores each step on the rows that it fits, as OLS does."""
    people = sorted((arguments.data / "kgbd").iterdir())[:30]
    files = [(number, file) for number, person in enumerate(people) for file in sorted(person.iterdir())]
    long = next(file for _, file in files if len(read_walk(file).frames) >= 600)
    with tempfile.TemporaryDirectory() as folder:
        (data := Path(folder, "people")).mkdir()
        for person in people:
            (data / person.name).symlink_to(person.resolve())
        forms = _forms(long, Path(folder))
        for name in ("gait-embed", "gait-ols"):
            model = cast(GaitModel, zoo.load(name))
            predict = model.enroll(data).predict
            for form, file in forms.items():
                walk = read_walk(file).frames
                ours, array = medians(partial(predict, file), partial(predict, walk), repeats=100)
                yield beside(f"{name}, {len(walk):,} frames in {form}", ours, "from its array", array)

    table = model.collect([file for _, file in files], model.pooled_graph, "inputs")[0]
    columns = table[:, ::PHASES].astype(float)
    targets, rows = np.eye(len(people))[[number for number, _ in files]], np.arange(len(files))
    peer = SequentialFeatureSelector(LinearRegression(), n_features_to_select=59, cv=[(rows, rows)])
    ours, theirs = medians(
        lambda: error_reduction(columns[None], targets), lambda: peer.fit(columns, targets), repeats=1
    )
    yield beside(f"rank 60 points on {len(files)} walks", ours, "SequentialFeatureSelector", theirs)
