"""What the scripts of both screening models share."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from training.accelerated.jobs import Workshop
from training.accelerated.plan import TEST
from training.tb.learning.films import SITES
from zoo.data.examples import Example, fingerprints, pack_seen
from zoo.learning.prepare import prepare
from zoo.metrics.evaluation import answers
from zoo.metrics.intervals import auc, bootstrap
from zoo.store.folder import SEEN, WEIGHTS
from zoo.store.manifest import Measurement
from zoo.tasks.tb.evaluate import scored
from zoo.tasks.tb.model import FILM_CHECK, SEGMENTER, LungSegmenter, ScreeningModel
from zoo.tasks.tb.pipeline import map_films

ONE_SEGMENTER = "One segmenter serves all networks; it saw most of the NLM's masks, and no label."


def paths_of(shop: Workshop, rows: np.ndarray) -> list[Path]:
    """The files of some of the plan's rows."""
    return [shop.data / path for path in shop.plan["path"][rows]]


def examples_of(shop: Workshop, rows: np.ndarray) -> list[Example]:
    """Some of the plan's rows, as labelled films."""
    plan = shop.plan
    return [
        Example(
            shop.data / plan["path"][row],
            int(plan["label"][row] == "tb"),
            str(plan["patient"][row]),
            {"site": str(plan["site"][row])},
        )
        for row in rows
    ]


def passes_check(shop: Workshop, segmenter: LungSegmenter) -> np.ndarray:
    """Which of the plan's rows are films of `SITES` that a screening model scores, or of other sources."""

    def graph(image_bytes: tf.Tensor) -> dict[str, tf.Tensor]:
        return map_films(
            image_bytes,
            lambda film: {"status": segmenter.finder(film)[0], "size": film.size},
            {"size": tf.zeros([2], tf.int32)},
        )

    passed, rows = np.ones(len(shop.plan["site"]), bool), np.isin(shop.plan["site"], SITES)
    passed[rows] = prepare(segmenter, paths_of(shop, rows), shop.work, graph)[1]
    return passed


def shared_files(shop: Workshop, segmenter: LungSegmenter, learnt: np.ndarray) -> dict[str, bytes]:
    """The segmenter's two networks, and the record of the `learnt` rows."""
    seen = pack_seen(fingerprints(examples_of(shop, np.flatnonzero(learnt))))
    return {SEGMENTER: segmenter.files[WEIGHTS], FILM_CHECK: segmenter.files[FILM_CHECK], SEEN: seen}


def test_films(model: ScreeningModel, shop: Workshop) -> Measurement:
    """The shipped weights on the test patients of the sites that they know."""
    examples = examples_of(
        shop, np.flatnonzero(np.isin(shop.plan["site"], SITES) & (shop.plan["part"] == TEST))
    )
    results = answers(model, [example.path for example in examples])
    nlm = np.array([example.attributes["site"] != "Sakha" for example in examples])
    truth, probabilities, _ = scored(examples, results)
    patients = np.array([example.person for example in examples])
    figures = model.figures(examples, results)
    figures += bootstrap(
        "AUC", auc, truth[nlm], probabilities[nlm], unit="", part="both NLM sites", groups=patients[nlm]
    )
    method = (
        "The shipped weights, from file to answer, on the test patients of the three sites that they "
        "trained on. The default threshold is set for a hard new site, so it is low for these. "
        f"{ONE_SEGMENTER}"
    )
    return Measurement(title="Test films of known sites", method=method, figures=figures)
