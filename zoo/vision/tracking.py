"""Follow faces from frame to frame.

The whole frame is searched a few times a second. In between, each face is looked for near where its motion
leads by its own last picture, and every few frames the detector's last network confirms it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import compress

import cv2
import numpy as np
import tensorflow as tf
from scipy.optimize import linear_sum_assignment

from zoo.vision.detect import correct_boxes, detect_faces

SEARCH_SECONDS = 0.4
CHECK_SECONDS = 0.2
SEARCH_PIXELS = 1_000_000  # a larger frame is searched at this size; 720p is below it
PATIENCE_SECONDS = 1.5  # how long a face may be hidden and keep its track
_SIDE = 20  # of a face's remembered picture
_LEAST_LIKENESS, _SURE_LIKENESS, _LEAST_SCORE = 0.5, 0.8, 0.6
FRAME = tf.TensorSpec([None, None, 3], tf.uint8)
BOXES = tf.TensorSpec([None, 4])

Detector = Callable[[np.ndarray], np.ndarray]  # from RGB pixels to boxes


@tf.function(input_signature=[FRAME], autograph=False)
def _sure_faces(frame: tf.Tensor) -> tf.Tensor:
    # Over many searches of one scene, a photo's threshold would find faces in leaves and railings.
    faces = detect_faces(frame, working_pixels=SEARCH_PIXELS)
    return faces.boxes[faces.scores > 0.93]


_correct = tf.function(correct_boxes, [FRAME, BOXES], autograph=False)


def _centre(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def _size(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).max(axis=-1).clip(1)


def _picture(pixels: np.ndarray, box: np.ndarray, span: int) -> np.ndarray:
    """The grey square of `span` face sizes around a box, at `_SIDE` pixels a face."""
    step, side = float(_size(box)) / (2 * _SIDE), 2 * _SIDE * span
    corner = _centre(box) - step * side / 2
    matrix = np.array([[step, 0, corner[0]], [0, step, corner[1]]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    fine = cv2.warpAffine(pixels, matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return cv2.resize(cv2.cvtColor(fine, cv2.COLOR_RGB2GRAY), (side // 2,) * 2, interpolation=cv2.INTER_AREA)


@dataclass(eq=False)
class Track:
    """One face through time. `box` is from `time`, when it was last seen."""

    box: np.ndarray
    picture: np.ndarray
    time: float
    sightings: int = 1
    confirmed: bool = False  # whether a network has seen it a second time
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))

    def expected(self, time: float) -> np.ndarray:
        """Its box at a later time, if it keeps moving as it did."""
        return self.box + np.tile(self.velocity * (time - self.time), 2)

    def look_for(self, pixels: np.ndarray, time: float) -> tuple[np.ndarray, float]:
        """The box near the expected one that is most like its picture, and how alike the two are."""
        box = self.expected(time)
        likeness = cv2.matchTemplate(_picture(pixels, box, 3), self.picture, cv2.TM_CCOEFF_NORMED)
        shifts = np.stack(np.meshgrid(*[np.arange(-_SIDE, _SIDE + 1) / _SIDE] * 2), -1)
        best = np.unravel_index(np.argmax(likeness - 0.2 * (shifts**2).sum(-1)), likeness.shape)
        return box + np.tile(shifts[best] * _size(box), 2), float(likeness[best])

    def see(self, pixels: np.ndarray, box: np.ndarray, time: float, checked: bool) -> None:
        """Take in a sighting. Only a `checked` box renews the picture, which would otherwise drift."""
        moved = (_centre(box) - _centre(self.box)) / max(time - self.time, 1e-3)
        self.velocity = self.velocity + (moved - self.velocity) * max(1 / self.sightings, 0.25)
        self.box, self.time = box, time
        if checked:
            self.picture, self.confirmed = _picture(pixels, box, 1), True
        self.sightings += 1


class Tracker:
    """Keeps the tracks of faces whose centres are in a `region` (x0, y0, x1, y1) of the frame."""

    def __init__(self, region: np.ndarray, detector: Detector | None = None) -> None:
        self.tracks: list[Track] = []
        self._region, self._searched, self._checked = region, -np.inf, -np.inf
        self._time = -np.inf  # of the frame before
        self._detect = detector or _sure_faces

    def _inside(self, box: np.ndarray) -> bool:
        return bool(np.all(self._region[:2] <= _centre(box)) and np.all(_centre(box) <= self._region[2:]))

    def _follow(self, pixels: np.ndarray, time: float) -> tuple[dict[Track, np.ndarray], list[Track]]:
        """The boxes of the tracks that are found again, and which of them the network checked."""
        if due := time - self._checked >= CHECK_SECONDS - 1e-3:
            self._checked = time
        guesses = {track: track.look_for(pixels, time) for track in self.tracks}
        # Where two tracks reach one face, it goes to the one that it is more like.
        ranked = sorted(guesses, key=lambda track: -guesses[track][1])
        boxes = {track: guesses[track][0] for track in ranked if guesses[track][1] > _LEAST_LIKENESS}
        in_view = {track for track in boxes if track.time == self._time}
        checked = [t for t in boxes if due or (t in in_view and guesses[t][1] < _SURE_LIKENESS)]
        accepted = in_view.difference(checked)
        if checked:
            corrected, scores = _correct(pixels, np.array([boxes[track] for track in checked], np.float32))
            boxes |= dict(zip(checked, corrected.numpy(), strict=True))
            accepted.update(compress(checked, scores.numpy() > _LEAST_SCORE))
        found: dict[Track, np.ndarray] = {}
        for track, box in boxes.items():
            if track in accepted and self._inside(box) and not _is_among(box, found):
                found[track] = box
        return found, checked

    def _search(self, pixels: np.ndarray) -> np.ndarray:
        margin = min(pixels.shape[:2]) // 4  # a face on the region's edge must be seen whole
        x0, y0, x1, y1 = (self._region + np.repeat([-margin, margin], 2)).clip(0).astype(int)
        boxes = np.asarray(self._detect(pixels[y0:y1, x0:x1])) + np.array([x0, y0, x0, y0])
        return boxes[[self._inside(box) for box in boxes]]

    def _claim(self, boxes: np.ndarray, lost: list[Track], time: float) -> dict[int, Track]:
        """Which of the lost tracks each new box belongs to, if any."""
        costs = np.zeros((len(lost), len(boxes)))
        for row, track in enumerate(lost):
            places = _centre(np.array([track.box, track.expected(time)]))[:, None]
            distance = np.linalg.norm(_centre(boxes) - places, axis=2).min(axis=0) / _size(track.box)
            growth = np.abs(np.log(_size(boxes) / _size(track.box)))
            costs[row] = distance / (1 + min(time - track.time, 1)) + growth
        pairs = zip(*linear_sum_assignment(costs.clip(max=2)), strict=True)
        return {column: lost[row] for row, column in pairs if costs[row, column] < 1}

    def step(self, pixels: np.ndarray, time: float) -> tuple[list[Track], list[Track]]:
        """Take in an RGB frame. Gives the tracks in view, from left to right, and those that have ended."""
        (found, checked), self._time = self._follow(pixels, time), time
        new = []
        if time - self._searched >= SEARCH_SECONDS - 1e-3:
            self._searched, boxes = time, self._search(pixels)
            boxes = boxes[[not _is_among(box, found) for box in boxes]]
            owners = self._claim(boxes, [track for track in self.tracks if track not in found], time)
            found |= {track: boxes[column] for column, track in owners.items()}
            checked += owners.values()
            new = [
                Track(box, _picture(pixels, box, 1), time) for n, box in enumerate(boxes) if n not in owners
            ]
        for track, box in found.items():
            track.see(pixels, box, time, track in checked)
        ended = [track for track in self.tracks if time - track.time > PATIENCE_SECONDS]
        self.tracks = [track for track in self.tracks if track not in ended] + new
        return sorted([*found, *new], key=lambda track: track.box[0]), ended


def _is_among(box: np.ndarray, found: dict[Track, np.ndarray]) -> bool:
    """Whether most of a box, or of a smaller one that is `found`, lies in both."""
    others = np.reshape(list(found.values()), (-1, 4))
    shared = (np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])).clip(0).prod(axis=1)
    areas = np.minimum((others[:, 2:] - others[:, :2]).prod(axis=1), (box[2:] - box[:2]).prod())
    return bool(np.any(shared > 0.5 * areas))
