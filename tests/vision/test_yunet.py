import cv2
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from tests.support import PORTRAIT, face, need_hub
from zoo.vision import yunet
from zoo.vision.yunet_search import detect_faces, look_closely, scan


@pytest.fixture(scope="module")
def detect():
    need_hub(yunet.published_yunet)
    signature = [tf.TensorSpec([None, None, 3], tf.uint8)]
    return tf.function(lambda photo: detect_faces(photo, 40), signature, autograph=False)


def group():
    """Faces of three sizes, one for each of YuNet's strides, in a photo whose sides need padding."""
    photo = np.full((333, 590, 3), 120, np.uint8)
    for seed, (left, side) in enumerate(((5, 40), (60, 130), (250, 320))):
        photo[5 : 5 + side, left : left + side] = face(seed, side)
    return photo


def test_one_pass_is_opencvs(detect):
    photo = group()
    theirs = cv2.FaceDetectorYN.create(str(yunet.FILE.fetch()), "", photo.shape[1::-1], 0.6)
    wanted = theirs.detect(photo[..., ::-1].copy())[1]
    wanted[:, 2:4] += wanted[:, :2]
    assert len(wanted) == 3
    np.testing.assert_allclose(scan(tf.cast(photo, tf.float32), 0.6), wanted, atol=2e-3)


def test_faces_come_from_left_to_right_and_none_is_under_the_least_size(detect):
    boxes = detect(group()).boxes.numpy()
    assert len(boxes) == 2 and 60 < boxes[0, 0] < boxes[0, 2] < 190 and boxes[1, 0] > 250


def test_the_points_hardly_depend_on_the_photos_size(detect):
    portrait = Image.open(PORTRAIT)
    (wanted,) = detect(np.asarray(portrait)).landmarks.numpy()
    for zoom in (0.25, 5):  # the last face is far larger than the network's reach
        photo = np.asarray(portrait.resize((int(portrait.width * zoom), int(portrait.height * zoom))))
        (points,) = detect(photo).landmarks.numpy() / zoom
        assert np.abs(points - wanted).max() < 0.1 * np.linalg.norm(wanted[0] - wanted[1])


@pytest.mark.parametrize("shape", [(1, 1), (2, 4000), (300, 300)])
def test_a_blank_photo_has_no_faces(detect, shape):
    assert detect(np.zeros((*shape, 3), np.uint8)).landmarks.shape == (0, 5, 2)


def test_a_rough_box_finds_its_own_face_and_an_empty_one_none(detect):
    found = look_closely(tf.constant(group()), tf.constant([[85.0, 30, 170, 125], [20, 220, 100, 300]]))
    np.testing.assert_allclose(found.landmarks[0], detect(group()).landmarks[0], atol=3)
    assert found.scores[0] > 0.85 and found.scores[1] < 0.3
