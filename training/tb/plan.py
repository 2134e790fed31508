"""Every film and every picture to refuse, split by patient, with where the segmenter sees lungs."""

from typing import Any

import numpy as np
import tensorflow as tf

from training.accelerated.plan import Plan, joined, plan_of
from training.tb.learning.ensemble import FOLDS
from training.tb.sites import TEST_SHARE, Sites
from zoo.data.splits import stable_fraction, stratified_split
from zoo.data.tables import read_table
from zoo.learning.prepare import prepare
from zoo.tasks.tb.architecture import OVERVIEW
from zoo.tasks.tb.films.views import Film, lung_box
from zoo.tasks.tb.pipeline import map_films, to_bytes

OTHER_TEST_SHARE = 0.35


def _parts(patients: list[str], share: float) -> np.ndarray:
    return np.digitize([stable_fraction(patient) for patient in patients], (share, share + 0.1))


def make_plan(study: Sites, segmenter: Any) -> Plan:
    data = study.data
    columns = {name: (name,) for name in ("path", "label", "site", "patient")}
    rows = [
        r
        for r in read_table(data / "films" / "labels.csv", columns, tuple(columns))
        if r.cells["site"] != "sakha"
    ]
    negatives = sorted((data / "negatives").glob("*/*.*"))
    names = [path.relative_to(data).as_posix() for path in negatives]
    patients = [r.cells["patient"] for r in rows]
    nlm, folds = study.sites != "Sakha", np.full(len(study.paths), -1)
    strata = np.char.add(study.sites, study.truth.astype(str))
    folds[nlm] = stratified_split(study.patients[nlm], strata[nlm], [1 / FOLDS] * FOLDS)
    plan = joined(
        [
            plan_of(
                data,
                study.paths,
                site=study.sites,
                label=np.where(study.truth, "tb", "normal"),
                patient=study.patients,
                part=_parts(study.patients.tolist(), TEST_SHARE),
                fold=folds,
            ),
            plan_of(
                data,
                [r.file("path") for r in rows],
                site=[r.cells["site"] for r in rows],
                label=[r.cells["label"] for r in rows],
                patient=patients,
                part=_parts(patients, OTHER_TEST_SHARE),
                fold=-1,
            ),
            plan_of(
                data,
                negatives,
                site=[p.parent.name for p in negatives],
                label="refuse",
                patient=names,
                part=_parts(names, OTHER_TEST_SHARE),
                fold=-1,
            ),
        ]
    )

    def row(film: Film) -> dict[str, tf.Tensor]:
        lungs = segmenter.finder(film)[1]
        return {
            "status": tf.constant("ok"),
            "frame": film.frame,
            "box": lung_box(lungs),
            "lungs": to_bytes(17 * tf.round(15 * lungs)),
        }

    def graph(image_bytes: tf.Tensor) -> dict[str, tf.Tensor]:
        blank = {
            "frame": tf.zeros([4], tf.int32),
            "box": tf.zeros([4]),
            "lungs": tf.zeros([OVERVIEW, OVERVIEW, 1], tf.uint8),
        }
        return map_films(image_bytes, row, blank)

    return plan | prepare(segmenter, [data / file for file in plan["path"]], study.work, graph)[0]
