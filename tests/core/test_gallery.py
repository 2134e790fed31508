"""Enrolment, through the model that is quickest to run."""

import stat

import numpy as np
import pytest

import zoo
from tests import tiny
from tests.support import assert_same, json_lines, loaded, write
from zoo.gallery import cohort
from zoo.gallery.metric import Cosine, Distance
from zoo.gallery.people import people_files
from zoo.gallery.probes import leave_one_out
from zoo.gallery.store import Gallery
from zoo.tasks.gait.skeletons.simulate import simulated_walk

PRIOR = cohort.Prior(noise=8, spread=16)


@pytest.fixture
def staff(command, tmp_path):
    tiny.walks(tmp_path / "walks", people=4)
    done = command("enroll", "gait-embed", tmp_path / "walks", "--out", tmp_path / "staff")
    assert "rank-1" in done.out and "100.0%" in done.out
    return tmp_path / "staff"


def stored(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


@pytest.mark.parametrize("metric", [Cosine(), Distance()])
def test_leaving_one_out_equals_rebuilding_the_gallery(metric):
    rng = np.random.default_rng(0)
    gallery = Gallery(list("aaabbcbd"), np.float32(rng.normal(size=(8, 5))), np.arange(8))
    trial = leave_one_out(gallery, metric, np.arange(8))
    for row in np.flatnonzero(trial.known):
        rest = gallery.take(np.delete(np.arange(8), row))
        (scores,) = metric.search(gallery.templates[[row]], metric.keys(rest.means)).numpy()
        assert trial.own[row] == pytest.approx(scores[gallery.people[row]], abs=1e-5)
        assert trial.right[row] == (scores.argmax() == gallery.people[row])
    assert trial.known.tolist() == [name in "ab" for name in gallery.owners]


def scattered(people, each, rng, steps=9):
    """Templates of 8 columns and their evidence, with a noise that falls as the evidence grows."""
    owners = np.repeat(np.arange(people), each)
    vectors = rng.normal(size=(people, 8))[owners] + rng.normal(0, steps**-0.5, (len(owners), 8))
    templates = np.float32(np.c_[vectors, np.full(len(owners), steps)])
    return Gallery([f"{owner:03}" for owner in owners], templates, np.arange(len(owners)))


def cohort_scores(gallery, probes, prior=PRIOR):
    metric = cohort.Cohort.fit(gallery, prior, 8)
    return metric.search(np.float32(probes), metric.person_keys(gallery.templates, gallery.people)).numpy()


@pytest.mark.parametrize("seed", range(3))
def test_cohort_scores_depend_on_neither_origin_nor_scale(seed):
    rng = np.random.default_rng(seed)
    gallery, probes = scattered(seed + 1, 3, rng), scattered(6, 1, rng).templates
    scale, shift = np.r_[[3] * 8, 1], np.r_[rng.normal(0, 20, 8), 0]
    moved = Gallery(gallery.owners, np.float32(gallery.templates * scale + shift), gallery.prints)
    prior = cohort.Prior(noise=9 * PRIOR.noise, spread=9 * PRIOR.spread)
    np.testing.assert_allclose(
        cohort_scores(moved, probes * scale + shift, prior), cohort_scores(gallery, probes), atol=1e-3
    )


def test_a_cohort_score_sees_distance_and_evidence():
    gallery = scattered(5, 3, np.random.default_rng(0))
    vector = gallery.means[0, :-1]
    near, far = cohort_scores(gallery, [[*vector, 9], [*(9 * vector), 9]])
    assert near.argmax() == 0 and near[0] > 3 and far.max() < 0
    # A template of many steps outweighs one of few in its person's mean.
    uneven = np.float32([[*vector, 99], [*(vector + 1), 2]])
    (key,) = (metric := cohort.Cohort.fit(gallery, PRIOR, 8)).person_keys(uneven, np.zeros(2, int)).numpy()
    sure, unsure = np.linalg.norm(metric.queries(uneven) - key[:8], axis=1)
    assert unsure > 10 * sure


def test_held_out_cohort_scores_equal_those_of_a_gallery_without_them():
    gallery = scattered(4, 3, np.random.default_rng(0)).take(np.arange(10))
    probes, first = cohort.held_out(gallery, PRIOR, 8, np.arange(10)), [0, 3, 6]
    scores = cohort_scores(gallery.take(np.delete(np.arange(10), first)), gallery.templates[first])
    np.testing.assert_allclose(probes.own[first], np.diag(scores), atol=1e-5)
    assert probes.known.tolist() == [True] * 9 + [False] and np.isfinite(probes.other).all()
    measured = cohort.measure_prior(
        (many := scattered(200, 3, np.random.default_rng(1))).templates, many.people
    )
    assert (measured.noise, measured.spread) == pytest.approx((8, 12), rel=0.25)  # a harmonic mean


def test_people_are_added_and_removed_in_place(command, staff, tmp_path):
    template = zoo.load(staff).gallery.templates[0].tobytes()
    notes = write(staff / "notes.txt", "mine")
    assert template in stored(staff) and b"walker 1" in stored(staff)
    tiny.walks(tmp_path / "new", people=1, first=9)
    done = command("enroll", staff, tmp_path / "new", "--remove", "WALKER 1", "--out", staff)

    assert "Earlier exports and copies still hold their data" in done.out
    assert template not in stored(staff) and b"walker 1" not in stored(staff) and notes.exists()
    gone, added = zoo.load(staff).predict([simulated_walk(1, 7), simulated_walk(9, 7)])
    assert gone.nearest != "walker 1" and added.identity == "walker 9"


def test_everyone_can_be_removed(staff):
    empty = zoo.load(staff).enroll(remove=[f"walker {n}" for n in range(1, 5)])
    empty.update(staff)
    assert zoo.load(staff).predict(simulated_walk())[0].nearest is None


def test_a_mistake_changes_nothing(command, staff, tmp_path):
    before = stored(staff)
    assert "No one named 'nobody'" in command("enroll", staff, "--remove", "nobody").err
    assert "is a gallery already" in command("enroll", "gait-embed", tmp_path / "walks", "--out", staff).err
    assert (
        "would not fit new weights"
        in command("finetune", staff, tmp_path / "walks", "--out", tmp_path / "x").err
    )
    assert stored(staff) == before


def test_two_changes_at_once_do_not_lose_one(staff):
    first, second = (zoo.load(staff).enroll(remove=f"walker {n}") for n in (1, 2))
    first.update(staff)
    with pytest.raises(zoo.ModelError, match="has changed since"):
        second.update(staff)


def test_a_gallery_and_its_export_are_owner_only_and_serve(staff, served):
    model = zoo.load(staff)
    server, export = served("staff", model)
    for path in (staff, export, *staff.rglob("*"), *export.rglob("*")):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077
    assert "biometric data" in model.card and "walker" not in model.card
    for url in (server.rest_url, server.grpc_url):
        (result,) = loaded("gait-embed").predict(simulated_walk(2, 7), url, "staff")
        assert_same(result, model.predict(simulated_walk(2, 7))[0])


def test_evaluate_counts_strangers_and_knows_enrolled_files(command, staff, tmp_path):
    tiny.walks(tmp_path / "walks", people=2, first=20)
    (found,) = json_lines(
        command("evaluate", staff, tmp_path / "walks", "--json", "--report", tmp_path / "r").out
    )
    assert (found["n"], found["n_trained_on"]) == (18, 12)
    assert {figure["name"]: figure["n"] for figure in found["figures"]}["strangers rejected"] == 6
    rows = list(zoo.load(staff).evaluate(tmp_path / "walks").answers)
    assert [row["identity"] == row["true_label"] for row in rows].count(True) == 12 and len(rows) == 18


def test_a_misfiled_file_is_flagged_and_a_copy_counts_once(tmp_path):
    tiny.walks(tmp_path, each=5)
    np.save(tmp_path / "walker 1" / "odd.npy", simulated_walk(2, 9))
    np.save(tmp_path / "walker 3" / "copy.npy", simulated_walk(3, 0))
    model = loaded("gait-embed").enroll(tmp_path)
    assert len(model.gallery.owners) == 16
    (sure,) = (flag for flag in model.flags if "more like" in flag)
    assert "odd.npy may be misfiled under walker 1: it is more like walker 2" in sure


def test_a_folder_that_may_be_one_person_or_many_is_refused(tmp_path):
    for name in ("all/Ann/1.txt", "all/Bo/1.txt"):
        write(tmp_path / name, "")
    with pytest.raises(zoo.DataError, match="may be one person"):
        list(people_files(tmp_path, lambda _: True))
    table = write(tmp_path / "t.csv", "File,Name\nall/Ann/1.txt,Zoe\u0308\nall/Bo/1.txt, ZO\xcb\n")
    assert [example.person for example in people_files(table, lambda _: True)] == ["Zo\xeb"] * 2
