"""Naming a walk, and the OLS ranking beside scikit-learn's forward selection."""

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
from zoo.tasks.gait.pipeline import PHASES


def run(arguments: Namespace) -> Iterator[Comparison]:
    """Thirty people are enrolled. The peer scores each step on the rows that it fits, as OLS does."""
    people = sorted((arguments.data / "kgbd").iterdir())[:30]
    files = [(number, file) for number, person in enumerate(people) for file in sorted(person.iterdir())]
    walk = next(frames[:600] for _, file in files if len(frames := read_walk(file)) >= 600)
    with tempfile.TemporaryDirectory() as folder:
        for person in people:
            Path(folder, person.name).symlink_to(person.resolve())
        for name in ("gait-embed", "gait-ols"):
            model = cast(GaitModel, zoo.load(name))
            (time,) = medians(partial(model.enroll(folder).predict, walk), repeats=100)
            yield f"{name}, an array of 600 frames", f"{time:.1f} ms", "", ""

    columns = model.collect([file for _, file in files], model.pooled_graph, "inputs")[0][:, ::PHASES].astype(
        float
    )
    targets, rows = np.eye(len(people))[[number for number, _ in files]], np.arange(len(files))
    peer = SequentialFeatureSelector(LinearRegression(), n_features_to_select=59, cv=[(rows, rows)])
    ours, theirs = medians(
        lambda: error_reduction(columns[None], targets), lambda: peer.fit(columns, targets), repeats=1
    )
    yield beside(f"rank 60 points on {len(files)} walks", ours, "SequentialFeatureSelector", theirs)
