import numpy as np
import pytest
from scipy.stats import norm

import zoo
from tests.support import loaded
from training.face.calibrate import LEAST_CROWD, cautious_tail, crowds
from training.face.people import fairface, fairface_part, fiw, fiw_part
from training.face.study import ring
from zoo.gallery.metric import Cosine
from zoo.tasks.face.verification.crowding import Corrected, Crowding
from zoo.tasks.face.verification.joint_bayes import JointBayes
from zoo.tasks.face.verification.rates import Tail
from zoo.tasks.face.verification.whitening import Whitened


def unit(vectors):
    return np.float32(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


@pytest.mark.parametrize("seed", range(3))
def test_a_corrected_score_is_the_plain_one_less_both_penalties(seed):
    rng = np.random.default_rng(seed)
    codes = unit(rng.normal(0.3, 1, (60, 8)))
    plain = [Cosine(), Whitened.fit(codes, 0.5), JointBayes.fit(codes, np.arange(60) // 3)][seed]
    centres = np.asarray(plain.keys(codes[:5]))
    likeness = np.asarray(plain.search(codes, centres))
    weights, knee = rng.normal(0, 0.1, 5), np.median(likeness.max(axis=1))
    crowding = Crowding.unpack(Crowding(centres, weights, np.array([knee, 0.5, 1.0])).pack())
    past = likeness.max(axis=1) - knee
    penalties = likeness @ weights + np.maximum(past / 2, past)
    wanted = plain.search(codes, plain.keys(codes)) - penalties[:, None] - penalties
    metric = Corrected(plain, crowding)
    np.testing.assert_allclose(metric.search(codes, metric.keys(codes)), wanted, atol=1e-4)


def test_the_worst_tail_holds_each_rate_in_every_slice():
    rng = np.random.default_rng(0)
    high, wide = rng.normal(2, 1, 100_000), rng.normal(0, 2, 300_000)  # they cross near 2%
    worst = Tail.worst([Tail.of(high), Tail.of(wide)])
    for rate in (0.2, 0.01, 1e-3, 1e-6):
        assert worst.threshold(rate) == pytest.approx(max(norm.isf(rate, 2), norm.isf(rate, 0, 2)), rel=0.03)
    assert "worst of 2" in worst.describe(0.01) and not worst.supports(5e-5)


def test_a_few_pairs_of_one_person_do_not_set_a_low_rates_threshold():
    scores = np.r_[np.random.default_rng(0).normal(size=50_000), np.full(20, 9)]
    tail = Tail.of(scores, trusted=0.003)
    assert tail.threshold(1e-4) == pytest.approx(norm.isf(1e-4), rel=0.06) and not tail.supports(1e-3)


def test_a_cautious_threshold_holds_on_new_people_more_often_than_not():
    rng, pairs = np.random.default_rng(0), ring(np.arange(60), 10**6)
    assert len(np.unique(np.sort(pairs), axis=0)) == len(pairs)
    draws = (rng.normal(0, 0.5, 60)[pairs].sum(1) + rng.normal(size=len(pairs)) for _ in range(100))
    rates = norm.sf([cautious_tail(scores, pairs, 0.02, 0).threshold(0.02) for scores in draws], 0, 1.5**0.5)
    assert 0.7 < np.mean(rates <= 0.02) < 0.97


def test_no_centre_is_a_mean_of_a_few_faces():
    vectors = np.r_[np.random.default_rng(0).normal(size=(6 * LEAST_CROWD, 4)), np.full((3, 4), 99)]
    assert 0 < np.abs(crowds(vectors, vectors)).max() < 9


@pytest.mark.parametrize("name", ["face-sface", "face-embed", "face-hybrid"])
def test_the_shipped_thresholds_are_the_worst_slices_and_go_with_the_weights(name):
    model = zoo.load(name)
    assert model.crowding and model.settings.impostors.slices > 16
    model.drop_calibration()
    assert not model.crowding and not model.is_calibrated and Crowding.file not in model.files


def test_toddlers_of_the_test_part_are_told_apart(data):
    photos = fairface(data / "fairface", "test", 0, 30)
    model = loaded("face-sface")
    codes, usable = model.templates(
        [path for path, age in zip(photos.paths, photos.groups, strict=True) if "0-2" in age]
    )
    a, b = (codes[usable][side] for side in np.triu_indices(usable.sum(), 1))
    assert np.mean(Cosine().paired(a, b) >= 0.363) > 0.2  # OpenCV's threshold
    assert np.mean(model.compare(a, b) >= model.manifest.threshold) <= 0.02


def test_the_splits_never_change():
    assert "".join(fairface_part(f"train/{n}.jpg")[:2] for n in range(1, 9)) == "tevavatrtevateva"
    assert "".join(fiw_part(f"F{n:04}")[:2] for n in range(1, 9)) == "vatrtrtrvatetrte"


def test_a_family_is_read_whole_from_either_layout(tmp_path):
    family = next(name for n in range(99) if fiw_part(name := f"F{n:04}") == "test")
    for folder in (f"{family}-MID1", f"{family}/MID2"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "a.jpg").touch()
    photos = fiw(tmp_path, "test", 6)
    assert photos.people.tolist() == [0, 1] and set(photos.groups) == {family}
