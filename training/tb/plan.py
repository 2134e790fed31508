"""Every film and every picture to refuse, split by patient, with where the segmenter sees lungs."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from training.accelerated.plan import Plan, joined, plan_of, rows_of
from training.tb.learning.films import SITES
from training.tb.study import Study
from zoo.data.splits import stable_fraction, stratified_split
from zoo.data.tables import read_table
from zoo.learning.prepare import prepare
from zoo.tasks.tb.architecture import OVERVIEW
from zoo.tasks.tb.films.views import Film, lung_box
from zoo.tasks.tb.model import LungSegmenter
from zoo.tasks.tb.pipeline import map_films, to_bytes

FOLDS = 5
TEST_SHARE, OTHER_TEST_SHARE = 0.15, 0.35  # of the patients of `SITES`, and of the rest
CHECK_SHARE = 0.1  # they validate the film check, and train the classifiers


def folds(plan: Plan, count: int) -> np.ndarray:
    """For cross-validation on the NLM's films: each one's fold, and -1 for the other rows."""
    nlm, numbers = np.isin(plan["site"], SITES[:2]), np.full(len(plan["site"]), -1)
    strata = np.char.add(plan["site"], (plan["label"] == "tb").astype(int).astype(str))
    numbers[nlm] = stratified_split(plan["patient"][nlm], strata[nlm], [1 / count] * count)
    return numbers


def _listed(study: Study) -> Plan:
    """The films of other sources, Sakha's first, and the pictures to refuse."""
    columns = {name: (name,) for name in ("path", "label", "site", "patient")}
    rows = read_table(study.data / "films" / "labels.csv", columns, tuple(columns))
    rows = sorted(
        rows,
        key=lambda row: (
            row.cells["site"] != "sakha",
            row.cells["site"] == "sakha" and row.cells["label"] == "tb",
        ),
    )
    cells = {name: [row.cells[name] for row in rows] for name in ("site", "label", "patient")}
    cells["site"] = ["Sakha" if site == "sakha" else site for site in cells["site"]]
    others = sorted((study.data / "negatives").glob("*/*.*"))
    names = [path.relative_to(study.data).as_posix() for path in others]
    plan = joined(
        [
            plan_of(study.data, [row.file("path") for row in rows], **cells),
            plan_of(
                study.data, others, site=[path.parent.name for path in others], label="refuse", patient=names
            ),
        ]
    )
    kinds = np.char.add(plan["site"], plan["label"])
    return (
        rows_of(plan, np.concatenate([np.flatnonzero(kinds == kind)[:8] for kind in np.unique(kinds)]))
        if study.quick
        else plan
    )


def _parts(patients: Sequence[str], sites: np.ndarray) -> np.ndarray:
    drawn = np.array([stable_fraction(patient) for patient in patients]) - np.where(
        np.isin(sites, SITES), TEST_SHARE, OTHER_TEST_SHARE
    )
    return np.digitize(drawn, (0, CHECK_SHARE))


def list_films(study: Study) -> Plan:
    """A row for each file, with its site, label, patient, part and fold."""
    # A patient is named by their first film, so the split does not depend on which other films there are.
    patients = [study.paths[int(str(example.person))].stem for example in study.examples]
    nlm = plan_of(
        study.data,
        study.paths,
        site=study.sites,
        label=np.where(study.truth, "tb", "normal"),
        patient=patients,
    )
    plan = joined([nlm, _listed(study)])
    return plan | {
        "part": _parts(plan["patient"].tolist(), plan["site"]),
        "fold": folds(plan, 2 if study.quick else FOLDS),
    }


def make_plan(study: Study, segmenter: LungSegmenter) -> Plan:
    """`list_films`, with each one's `frame` inside any borders, its `lungs` and their `box`."""
    plan = list_films(study)

    def row(film: Film) -> dict[str, tf.Tensor]:
        lungs = segmenter.finder(film)[1]
        coarse = to_bytes(17 * tf.round(15 * lungs))  # sixteen levels compress well
        return {"status": tf.constant("ok"), "frame": film.frame, "box": lung_box(lungs), "lungs": coarse}

    def graph(image_bytes: tf.Tensor) -> dict[str, tf.Tensor]:
        lungs = tf.zeros([OVERVIEW, OVERVIEW, 1], tf.uint8)
        return map_films(
            image_bytes, row, {"frame": tf.zeros([4], tf.int32), "box": tf.zeros([4]), "lungs": lungs}
        )

    return plan | prepare(segmenter, [study.data / path for path in plan["path"]], study.work, graph)[0]
