import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from tests.support import PORTRAIT, face, loaded
from zoo.vision.align import align_faces, similarity


def faces(source):
    return loaded("age-fast").predict(source)[0]


@pytest.mark.parametrize("shape", [(1, 1), (3, 400), (200, 300, 3)])
def test_no_face_gives_an_empty_list(shape):
    assert faces(np.full(shape, 90, np.uint8)).faces == []


def test_two_like_faces_are_in_order_and_neither_dominates():
    result = faces(np.hstack([face(), face()]))
    assert [found.box[0] > 128 for found in result.faces] == [False, True]
    assert result.dominant_face is None


def test_boxes_are_in_the_photos_own_pixels():
    photo = Image.open(PORTRAIT)
    (small,), (large,) = faces(photo).faces, faces(photo.resize((512 * 5, 600 * 5))).faces
    assert np.divide(large.box, 5) == pytest.approx(small.box, abs=25)


@pytest.mark.parametrize("seed", range(5))
def test_a_similarity_is_recovered(seed):
    rng = np.random.default_rng(seed)
    points, (cos, sin), shift = rng.normal(size=(5, 2)), rng.normal(size=2), rng.normal(size=2)
    matrix = np.array([[cos, sin], [-sin, cos]])
    got = similarity(tf.constant(points), tf.constant(points @ matrix + shift))
    np.testing.assert_allclose(got[0], matrix, atol=1e-9)
    np.testing.assert_allclose(got[1], shift, atol=1e-9)


def test_alignment_undoes_a_quarter_turn():
    template = ((0.3, 0.3), (0.7, 0.3), (0.5, 0.5), (0.35, 0.7), (0.65, 0.7))
    x, y = np.float32(template).T * 128
    (crop,) = align_faces(tf.constant(np.rot90(face())), np.stack([y, 128 - x], 1)[None], template, 128)
    assert np.abs(crop.numpy() - face().astype(int)).max() <= 1


def test_the_sample_photos(data):
    assert len(faces(data / "samples" / "family.jpg").faces) == 4
    assert len(faces(data / "samples" / "crowd.jpg").faces) >= 30


def test_the_central_face_of_lfw(data):
    results = loaded("age-fast").predict(sorted((data / "lfw").glob("*/*.jpg"))[::50])
    found = [any(f.box[0] < 125 < f.box[2] and f.box[1] < 125 < f.box[3] for f in r.faces) for r in results]
    assert np.mean(found) >= 0.995
