from pathlib import Path

import numpy as np
import pytest

import zoo
from tests.support import PORTRAIT, assert_same, face, json_lines, loaded, write
from zoo.data.examples import Example
from zoo.tasks.age.evaluate import age_figures
from zoo.tasks.age.labels.groups import OLDEST, Groups
from zoo.tasks.age.results import AgeResult, Face


@pytest.mark.parametrize("seed", range(5))
def test_groups_hold_every_age_once_and_read_back_their_own_names(seed):
    rng = np.random.default_rng(seed)
    groups = Groups((0, *sorted(rng.choice(np.arange(1, OLDEST + 1), rng.integers(1, 30), False).tolist())))
    assert Groups.parse(" , ".join(rng.permutation(groups.names))) == groups
    assert (groups.membership.sum(axis=1) == 1).all()
    np.testing.assert_array_equal(
        groups.index(groups.spans + np.array([0, 0.9])).T, [range(len(groups.names))] * 2
    )


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("0-17,19+", "gap: none of them holds 18-18"),
        ("5-17,18+", "holds 0-4"),
        ("0-17,18-64", r"holds 65\+"),
        ("0-18,18+", "overlap: two of them hold the age 18"),
        ("0-17,18+,65+", "the age 65"),
        ("0+", "at least two"),
        ("17-0,18+", "ends before"),
        ("child,adult", "got 'child'"),
        (18, "got 18"),
    ],
)
def test_gaps_and_overlaps_are_errors(written, message):
    with pytest.raises(zoo.ModelError, match=message):
        Groups.parse(written)


def test_own_groups_in_predict_evaluate_and_export(command, tmp_path, served):
    model = loaded("age-fast")
    ((usual,), (own,)) = (model.predict(PORTRAIT, groups=groups) for groups in (None, ["0-20", "21+"]))
    young = sum(usual.faces[0].probabilities[name] for name in ("0-10", "11-20"))
    assert own.faces[0].probabilities == pytest.approx({"0-20": young, "21+": 1 - young}, abs=1e-5)
    assert own.model.checksum != usual.model.checksum and model.predict(PORTRAIT)[0] == usual

    write(tmp_path / "55+" / "a.png", face())
    (evaluation,) = json_lines(
        command("evaluate", "age-fast", tmp_path, "--groups", "0-20,21+", "--json").out
    )
    assert {figure["slice"]: figure["value"] for figure in evaluation["figures"]} == {
        "all": 1,
        "group: 21+": 1,
    }
    server, _ = served("adults", model.regrouped("0-20,21+"))
    assert_same(model.predict(PORTRAIT, server.rest_url, "adults")[0], own)


def test_a_label_across_two_groups_is_not_scored_as_either():
    examples = [Example(Path("a"), (11, 20)), Example(Path("b"), (30, 30))]
    results = [AgeResult("", None, [Face((), age, "18+", {})], 0) for age in (19, 33)]
    figures = {
        f.name: (f.value, f.n) for f in age_figures(examples, results, Groups((0, 18))) if f.slice == "all"
    }
    assert figures["accuracy"] == figures["age in a labelled range across groups"] == (1, 1)
