import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import zoo
from tests.support import PORTRAIT, face, loaded, write
from training.age import __main__ as script
from zoo.tasks.age.labels.groups import PAPER_GROUPS, SPANS, group_index
from zoo.tasks.age.pipeline import describe_faces, summarise


def labels(data):
    return {example.path.name: example.label for example in loaded("age-fast").read_data(data)}


@pytest.mark.parametrize("seed", range(5))
def test_the_age_lies_in_the_likeliest_group(seed):
    years = tf.nn.softmax(np.random.default_rng(seed).normal(0, 4, (50, 101)).astype(np.float32))
    ages, groups, probabilities = (part.numpy() for part in summarise(years))
    np.testing.assert_array_equal(group_index(ages), groups)
    np.testing.assert_array_equal(probabilities.argmax(1), groups)
    np.testing.assert_allclose(probabilities.sum(1), 1, atol=1e-5)


def test_a_certain_age_comes_back():
    np.testing.assert_allclose(summarise(tf.eye(101))[0], np.arange(101), atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_interval_holds_the_age_and_its_share_of_the_distribution(seed):
    rng = np.random.default_rng(seed)
    bells = (
        -0.5 * ((np.arange(101) - rng.uniform(25, 75, (50, 1))) / (spread := rng.uniform(3, 8, (50, 1)))) ** 2
    )
    said = describe_faces(tf.nn.softmax(np.float32(bells)), PAPER_GROUPS, 0.1)
    low, high = said["intervals"].numpy().T
    assert np.all((low <= said["ages"]) & (said["ages"] <= high))
    np.testing.assert_allclose(high - low, 2 * 1.2816 * spread[:, 0], rtol=0.03)


def test_a_turned_face_gets_no_age_and_does_not_hide_an_upright_one():
    model, upright = loaded("age-fast"), face()
    assert not any(
        result.faces for result in model.predict([np.rot90(upright, turns) for turns in (1, 2, 3)])
    )
    (result,) = model.predict(np.hstack([upright[::-1], upright, np.rot90(upright)]))
    assert [round(found.box[0] // 128) for found in result.faces] == [1] and result.dominant_face == 0


def test_pets_get_no_age_and_close_profiles_do(data):
    pets = loaded("age-fast").predict(sorted((data / "negatives" / "pets").iterdir())[::4])
    faces = loaded("age-fast").predict(sorted((data / "fairface" / "train").iterdir())[::200])
    assert np.mean([bool(r.faces) for r in pets]) <= 0.04 and np.mean([bool(r.faces) for r in faces]) >= 0.99


def test_a_tight_crop_gets_the_photos_age():
    model = loaded("age-fast")
    (whole,) = model.predict(PORTRAIT)[0].faces
    (tight,) = model.predict(Image.open(PORTRAIT).crop(whole.box))[0].faces
    assert tight.group == whole.group and tight.age == pytest.approx(whole.age, abs=4)


def test_the_three_layouts(tmp_path):
    for name in ("utk/25_0_1_20170116174525125.jpg.chip.jpg", "utk/61_1_20170109142408075.jpg", "utk/x.jpg"):
        write(tmp_path / name, b"")
    for name in ("groups/0–10/a.JPG", "groups/Age 21 to 35/more/b.png", "groups/55-90/c.jpg"):  # noqa: RUF001
        write(tmp_path / name, b"")
    table = write(tmp_path / "t.csv", "File;Age\nutk/x.jpg;31,5\ngroups/55-90/c.jpg;55+\n")
    assert list(labels(tmp_path / "utk").values()) == [(25, 25), (61, 61)]
    assert labels(tmp_path / "groups") == {"a.JPG": (0, 10), "b.png": (21, 35), "c.jpg": tuple(SPANS[-1])}
    assert labels(table) == {"x.jpg": (31.5, 31.5), "c.jpg": (55, 100)}


@pytest.mark.parametrize("age", ["", "-3", "1985", "adult", "25-18"])
def test_a_bad_age_names_its_line(tmp_path, age):
    write(tmp_path / "a.jpg", b"")
    with pytest.raises(zoo.DataError, match="line 2"):
        labels(write(tmp_path / "t.csv", f"path,age\na.jpg,{age}\n"))


def test_a_missed_face_counts_as_wrong(tmp_path):
    group = loaded("age-fast").predict(face())[0].faces[0].group
    write(tmp_path / group / "face.png", face())
    write(tmp_path / group / "wall.png", np.zeros((64, 64), np.uint8))
    evaluation = loaded("age-fast").evaluate(tmp_path)
    assert (evaluation.n, evaluation.n_failed, evaluation.figure("accuracy").value) == (2, 1, 0.5)
    assert not evaluation.trained_on_data


def test_real_faces_and_knowing_its_training_data(data, tmp_path):
    for file in sorted((data / "utkface").iterdir())[::100]:
        (tmp_path / file.name).symlink_to(file)
    evaluation = loaded("age-fast").evaluate(tmp_path)
    assert evaluation.n_failed <= 3 and evaluation.figure("accuracy").value > 0.72
    assert 0.8 < evaluation.n_trained_on / evaluation.n < 0.97
    assert evaluation.figure("accuracy", "gender: female").n > 50


def test_the_training_script(data, tmp_path):
    script.main(["--quick", "--only", "age-fast", "--data", str(data), "--out", str(tmp_path)])
    model = zoo.load(tmp_path / "age-fast")
    assert model.manifest.headline.name == "accuracy" and "Video events" in model.card
