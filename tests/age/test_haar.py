import numpy as np
import pytest

import zoo
from tests.support import PORTRAIT, face, json_lines, loaded, write


@pytest.fixture(scope="module")
def haar():
    return zoo.load("age-fast", detector="haar")


def test_it_finds_the_same_face_and_much_the_same_age(haar):
    (ours,), (theirs,) = (model.predict(PORTRAIT)[0].faces for model in (loaded("age-fast"), haar))
    assert theirs.box != ours.box and theirs.box == pytest.approx(ours.box, abs=45)
    assert theirs.age == pytest.approx(ours.age, abs=5)


def test_photos_with_any_number_of_faces_or_of_bits(haar):
    photos = [
        np.zeros((1, 1), np.uint8),
        np.hstack([face(), face()]),
        face().astype(np.uint16) * 16,
        face()[..., 1],
    ]
    assert [len(result.faces) for result in haar.predict(photos)] == [0, 2, 1, 1]


def test_it_cannot_be_served(haar, tmp_path):
    for action in (lambda: haar.export(tmp_path), lambda: haar.predict(PORTRAIT, "http://127.0.0.1:1")):
        with pytest.raises(zoo.ModelError, match="runs in Python"):
            action()


def test_the_command(command, tmp_path):
    outcome = command(
        "predict", "age-fast", PORTRAIT, write(tmp_path / "a.jpg", b""), "--detector", "haar", "--json"
    )
    good, bad = json_lines(outcome.out)
    assert len(good["faces"]) == 1 and "empty" in bad["error"]
    assert "mtcnn, yunet or haar" in command("predict", "age-fast", PORTRAIT, "--detector", "yolo").err
