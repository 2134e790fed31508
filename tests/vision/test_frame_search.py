"""Which parts of a frame are searched, and tracking with each detector."""

import cv2
import numpy as np
import pytest

from tests.age.test_video import scene
from tests.support import face, need_hub
from zoo.vision.captions import Caption, draw_caption, text_strip
from zoo.vision.frame_search import FrameDetector, FrameSearch
from zoo.vision.tracking import Tracker
from zoo.vision.yunet import published_yunet

REGION = np.array([0.0, 0, 1280, 720])


class Squares:
    """A detector that takes each white square for a face."""

    name, min_face = "mtcnn", 20

    def __init__(self):
        self.searched = 0

    def search(self, pixels, scale):
        self.searched += pixels.size / 3 * scale**2
        stats = cv2.connectedComponentsWithStats((pixels[..., 0] == 255).astype(np.uint8))[2][1:]
        boxes = [(x, y, x + w, y + h) for x, y, w, h, _ in stats if min(w, h) * scale >= 20]
        return np.reshape(boxes, (-1, 4))


def frame(rng, *squares, shade=90):
    pixels = rng.integers(shade - 12, shade + 12, (720, 1280, 3), np.uint8)  # a sensor's noise
    for x0, y0, x1, y1 in squares:
        pixels[y0:y1, x0:x1] = 255
    return pixels


@pytest.mark.parametrize("seed", range(4))
def test_every_newcomer_to_a_still_scene_is_found_whole_at_a_small_cost(seed):
    rng, detector = np.random.default_rng(seed), Squares()
    search = FrameSearch(detector, REGION)
    search.step(frame(rng), 0, [])
    detector.searched = 0
    for step in range(1, 9):
        side = rng.integers(20, 200)
        corner = rng.integers(0, (1280 - side, 720 - side))
        square = [*corner, *corner + side]
        assert search.step(frame(rng, square), 0.4 * step, []).tolist() == [square]
    assert detector.searched < 8 * 1280 * 720 / 10


def test_a_face_that_comes_back_to_its_place_is_found_again():
    rng, search, square = np.random.default_rng(0), FrameSearch(Squares(), REGION), [100, 100, 160, 160]
    found = [
        search.step(frame(rng, *squares), 0.4 * n, []) for n, squares in enumerate([[square], [], [square]])
    ]
    assert list(map(len, found)) == [1, 0, 1]


def test_when_everything_changes_a_small_face_waits_for_two_searches_at_most():
    rng, search = np.random.default_rng(0), FrameSearch(Squares(), REGION)
    squares = [100, 100, 124, 124], [400, 100, 460, 160]
    counts = [len(search.step(frame(rng, *squares, shade=20 + 20 * n), 0.4 * n, [])) for n in range(10)]
    assert set(counts) == {1, 2} and all(2 in counts[n : n + 3] for n in range(8))


@pytest.mark.parametrize(("name", "min_face"), [("mtcnn", 40), ("yunet", 20), ("yunet", 40), ("haar", 20)])
def test_each_detector_tracks_two_who_cross(name, min_face):
    if name == "yunet":
        need_hub(published_yunet)
    tracker, orders = Tracker(np.array([0, 0, 480, 240]), FrameDetector(name, min_face)), []
    for n in range(32):
        seen, _ = tracker.step(scene((face(0, 80), 12 * n, 30), (face(3, 90), 385 - 12 * n, 120)), n / 25)
        orders.append([sighting.track for sighting in seen])
    assert {len(order) for order in orders} == {2} and orders[-1] == orders[0][::-1]


def test_a_caption_has_its_accents_and_stays_in_the_picture():
    assert not np.array_equal(text_strip("Zo\u00eb", 20, "white"), text_strip("Zo\u00e9", 20, "white"))
    pixels = np.zeros((40, 60, 3), np.uint8)
    draw_caption(pixels, Caption((50, 0, 60, 40), "A name\nthat is far too long", "#ff0000"))
    assert pixels[0, 0].tolist() == [255, 0, 0]
