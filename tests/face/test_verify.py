import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

import zoo
from tests.support import PORTRAIT, assert_same, face, json_lines, loaded, write
from zoo.tasks.face.data import draw_pairs, labelled_pairs
from zoo.tasks.face.evaluate import right_over_folds
from zoo.tasks.face.verification.joint_bayes import JointBayes
from zoo.tasks.face.verification.rates import Tail

both = pytest.mark.parametrize("name", ["face-embed", "face-hybrid"])


@both
def test_swapping_the_photos_changes_nothing(name):
    forth, back = loaded(name).predict([(PORTRAIT, face(3)), (face(3), PORTRAIT)])
    assert forth.score == pytest.approx(back.score, abs=1e-4) and forth.a_box == back.b_box


@both
def test_no_face_is_an_error_and_so_is_no_dominant_one(name):
    with pytest.raises(zoo.InputError, match="photo b: no face was found"):
        loaded(name).verify(face(), np.zeros((99, 99), np.uint8))
    with pytest.raises(zoo.InputError, match=r"photo a: there are several faces"):
        loaded(name).verify(np.hstack([face(), face()]), face())


def test_the_dominant_face_is_used_and_its_box_returned():
    photo = np.zeros((256, 400, 3), np.uint8)
    photo[:, 90:346], photo[:90, :90] = face(side=256), face(1, side=90)
    result = loaded("face-embed").verify(photo, PORTRAIT)
    assert result.same and result.a_box[0] > 90


def test_a_table_of_pairs(command, tmp_path):
    write(tmp_path / "in" / "x.png", face())
    table = write(tmp_path / "pairs.csv", "A;B\nin/x.png;in/x.png\nin/x.png;gone.png\n")
    done = command("verify", "face-embed", "--pairs", table, "--json", "--far", 1e-9)
    good, bad = json_lines(done.out)
    assert done.status == 1 and bad["b"] in bad["error"] and "same" not in bad
    assert good.keys() >= {"a", "b", "model", "same", "score", "threshold"} and good["extrapolated"]
    assert good["threshold"] > loaded("face-embed").manifest.threshold
    assert "zoo verify" in command("predict", "face-hybrid", PORTRAIT).err


def test_a_gallery_names_its_people_and_its_threshold_grows(tmp_path, served):
    write(tmp_path / "Grace $x$" / "1.png", face())
    staff = loaded("face-embed").enroll(tmp_path)
    (result,) = staff.predict(PORTRAIT)
    assert result.faces[0].identity == "Grace $x$" and staff.verify(face(), PORTRAIT).same
    assert staff.threshold_for(1) < staff.threshold_for(100) < staff.threshold_for(10_000)
    assert_same(staff.predict(PORTRAIT, served("faces", staff)[0].rest_url, "faces")[0], result)
    assert staff.predict(face() * 0)[0].faces == []
    staff.plot(PORTRAIT, result, tmp_path / "named.png")


def test_strangers_in_real_photos(data, tmp_path):
    write(tmp_path / "Grace" / "1.png", face())
    photos = [data / "samples" / "family.jpg", *sorted((data / "lfw").glob("*/*_0001.jpg"))[::60]]
    family, *others = loaded("face-embed").enroll(tmp_path).predict(photos)
    assert [found.identity for found in family.faces] == [None] * 4
    assert sum(found.identity is not None for result in others for found in result.faces) <= 4


def test_a_threshold_holds_its_rate_and_is_extrapolated_past_the_pairs():
    tail = Tail.of(np.random.default_rng(0).normal(size=200_000))
    for rate in (0.1, 1e-3, 1e-6):
        assert tail.threshold(rate) == pytest.approx(norm.isf(rate), rel=0.05)
    assert tail.supports(1e-4) and not tail.supports(1e-6)


def test_joint_bayes_is_the_log_likelihood_ratio():
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(50), 4)
    vectors = rng.normal(size=(50, 6))[people] + rng.normal(0, 0.5, (200, 6))
    vectors = np.float32(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    model = JointBayes.unpack(JointBayes.fit(vectors, people).pack())
    z, between = (vectors - model.mean) @ model.axes, np.diag(model.spread)
    total, joined = between + np.eye(6), np.hstack([z[:20], z[1:21]])
    same, apart = (
        multivariate_normal(cov=np.block([[total, b], [b, total]])).logpdf(joined)
        for b in (between, 0 * between)
    )
    np.testing.assert_allclose(model.paired(vectors[:20], vectors[1:21]), same - apart, atol=1e-3)


def test_drawn_pairs_are_balanced_distinct_and_rightly_labelled():
    people = np.random.default_rng(0).integers(0, 30, 200)
    rows, same = draw_pairs(people, np.arange(50, 200))
    np.testing.assert_array_equal(people[rows[:, 0]] == people[rows[:, 1]], same)
    assert same.mean() == 0.5 and rows.min() >= 50 and len(np.unique(np.sort(rows), axis=0)) == len(rows)


def test_a_folds_threshold_comes_from_the_others_and_a_refusal_is_wrong():
    same, scores = np.array([True, False, True, False, False]), np.array([1, 0, 11, 10, np.nan])
    assert right_over_folds(same, scores, np.array([0, 0, 1, 1, 1])).tolist() == [
        False,
        True,
        True,
        False,
        False,
    ]


def test_celebas_identity_file(tmp_path):
    listed = labelled_pairs(write(tmp_path / "identity_CelebA.txt", "1.jpg 7\n2.jpg 7\n3.jpg 9\n"))
    assert listed.pairs.same.tolist() == [True, False] and listed.photos[0].path == tmp_path / "1.jpg"
