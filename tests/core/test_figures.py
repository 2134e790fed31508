"""Figures that can be trusted, and how they and the answers show in a notebook."""

import numpy as np
import pytest
from scipy.stats import binomtest

from tests.support import PORTRAIT, loaded
from zoo.inference.results import Failure, Results
from zoo.metrics.evaluation import Evaluation
from zoo.metrics.intervals import bootstrap, share
from zoo.store.card import figure_tables
from zoo.store.manifest import Identity


@pytest.mark.parametrize(("hits", "n"), [(0, 9), (3, 10), (70, 80)])
def test_independent_values_get_wilsons_interval(hits, n):
    (figure,) = share("", np.arange(n) < hits, groups=np.arange(n))
    assert (figure.low, figure.high) == pytest.approx(
        binomtest(hits, n).proportion_ci(method="wilson"), abs=1e-6
    )


@pytest.mark.parametrize("paired", [False, True])
def test_intervals_hold_when_errors_cluster_in_people(paired, monkeypatch):
    monkeypatch.setattr("zoo.metrics.intervals._RESAMPLES", 200)
    rng, covered = np.random.default_rng(0), []
    people = np.stack(np.triu_indices(40, 1), 1) if paired else np.repeat(np.arange(40), 20)
    for _ in range(40):
        hits = rng.random(len(people)) < rng.beta(0.5, 0.5, 40)[people].reshape(len(people), -1).prod(axis=1)
        figures = (
            share("", hits) + share("", hits, groups=people) + bootstrap("", np.mean, hits, groups=people)
        )
        covered.append([figure.low <= (0.25 if paired else 0.5) <= figure.high for figure in figures])
    independent, *resampled = np.mean(covered, axis=0)
    assert independent < 0.7 and min(resampled) >= 0.85


def test_no_error_among_few_people_is_not_certainty():
    (figure,) = share("", np.zeros(45, bool), groups=np.stack(np.triu_indices(10, 1), 1))
    assert figure.high > 0.25


def test_each_figure_of_a_slice_shows_its_own_n():
    figures = share("true accepts", np.ones(300), "at 1%") + share(
        "false accepts", np.zeros(597_162), "at 1%"
    )
    assert [cell.split("n = ")[1].strip() for cell in figure_tables(figures).split("|")[-3:-1]] == [
        "300",
        "597,162",
    ]


def test_models_and_results_are_short_and_show_as_tables():
    model = loaded("age-fast")
    results = model.predict([PORTRAIT, np.zeros((50, 50))])
    assert (
        repr(model).startswith("<AgeFast age-fast") and model.manifest.headline.text() in model._repr_html_()
    )
    assert repr(results[1]) == "<AgeResult for input 1: no faces>" and len(repr(model)) < 100
    frame = results.to_frame()
    assert len(frame) == 2 and frame["age"][0] == results[0].faces[0].age and np.isnan(frame["age"][1])
    assert {"input", "checksum", "x0", "probabilities.55+"} <= set(
        frame
    ) and "<table" in results._repr_html_()


def test_users_text_stays_text_in_a_notebook():
    odd = Identity("<script>", "0")
    evaluation = Evaluation(odd, 2, 0, 0, share("accuracy", np.ones(2), "<img src=x>"))
    for shown in (evaluation, evaluation.figures, Results([Failure("<b>", odd, "<i>")])):
        assert not any(tag in shown._repr_html_() for tag in ("<script", "<img", "<b>", "<i>"))
    assert evaluation.to_frame().loc[0, ["name", "value", "n"]].tolist() == ["accuracy", 1, 2]
    assert len(repr(evaluation)) < 80
