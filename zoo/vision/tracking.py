"""Follow faces from frame to frame.

The frame is searched a few times a second. In between, each face is looked for near where its motion leads
by its own last picture, and every few frames the detector confirms it.
"""

from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from zoo.vision.frame_search import FrameDetector, FrameSearch

SEARCH_SECONDS = 0.4
CHECK_SECONDS = 0.2
PATIENCE_SECONDS = 1.5  # how long a face may be hidden and keep its track
_SIDE = 20  # of a face's remembered picture
_LEAST_LIKENESS, _SURE_LIKENESS = 0.5, 0.8
_SHIFTS = np.stack(np.meshgrid(*[np.arange(-_SIDE, _SIDE + 1) / _SIDE] * 2), -1)  # in face sizes
_SHIFT_COSTS = 0.2 * (_SHIFTS**2).sum(-1)


def _centre(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def _size(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).max(axis=-1).clip(1)


def _moved(box: np.ndarray, shift: np.ndarray) -> np.ndarray:
    return (box.reshape(2, 2) + shift).ravel()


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
    jumped: bool = False  # whether it was out of view in the frame before, or looked much different
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))

    def expected(self, time: float) -> np.ndarray:
        """Its box at a later time, if it keeps moving as it did."""
        return _moved(self.box, self.velocity * (time - self.time))

    def look_for(self, pixels: np.ndarray, time: float) -> tuple[np.ndarray, float]:
        """The box near the expected one that is most like its picture, and how alike the two are."""
        box = self.expected(time)
        likeness = cv2.matchTemplate(_picture(pixels, box, 3), self.picture, cv2.TM_CCOEFF_NORMED)
        best = np.unravel_index(np.argmax(likeness - _SHIFT_COSTS), likeness.shape)
        return _moved(box, _SHIFTS[best] * _size(box)), float(likeness[best])

    def see(self, pixels: np.ndarray, box: np.ndarray, time: float, checked: bool) -> None:
        """Take in a sighting. Only a `checked` box renews the picture, which would otherwise drift."""
        moved = (_centre(box) - _centre(self.box)) / max(time - self.time, 1e-3)
        self.velocity = self.velocity + (moved - self.velocity) * max(1 / self.sightings, 0.25)
        self.box, self.time = box, time
        if checked:
            self.picture, self.confirmed = _picture(pixels, box, 1), True
        self.sightings += 1


class Sighting(NamedTuple):
    """A track as it was in one frame. The tracker may have moved on since."""

    track: Track
    box: np.ndarray
    confirmed: bool
    jumped: bool


class Tracker:
    """Keeps the tracks of faces whose centres are in a `region` (x0, y0, x1, y1) of the frame."""

    def __init__(self, region: np.ndarray, detector: FrameDetector) -> None:
        self.tracks: list[Track] = []
        self._region, self._searched, self._checked = region, -np.inf, -np.inf
        self._time = -np.inf  # of the frame before
        self._detector, self._search = detector, FrameSearch(detector, region)

    def _inside(self, box: np.ndarray) -> bool:
        (x, y), (x0, y0, x1, y1) = _centre(box), self._region
        return bool(x0 <= x <= x1 and y0 <= y <= y1)

    def _follow(self, pixels: np.ndarray, time: float) -> tuple[dict[Track, np.ndarray], list[Track]]:
        """The boxes of the tracks that are found again, and which of them the network checked."""
        if due := time - self._checked >= CHECK_SECONDS - 1e-3:
            self._checked = time
        guesses = {track: track.look_for(pixels, time) for track in self.tracks}
        # Where two tracks reach one face, it goes to the one that it is more like.
        ranked = sorted(guesses, key=lambda track: -guesses[track][1])
        boxes = {track: guesses[track][0] for track in ranked if guesses[track][1] > _LEAST_LIKENESS}
        in_view = {track for track in boxes if track.time == self._time}
        for track in self.tracks:
            track.jumped = track not in in_view or guesses[track][1] < _SURE_LIKENESS
        checked = [track for track in boxes if due or (track in in_view and track.jumped)]
        accepted = in_view.difference(checked)
        if checked:
            corrected, are_faces = self._detector.check(pixels, [boxes[track] for track in checked])
            boxes |= dict(zip(checked, corrected, strict=True))
            accepted.update(compress(checked, are_faces))
        found: dict[Track, np.ndarray] = {}
        for track, box in boxes.items():
            if track in accepted and self._inside(box) and not _is_among(box, list(found.values())):
                found[track] = box
        return found, checked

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

    def step(self, pixels: np.ndarray, time: float) -> tuple[list[Sighting], list[Track]]:
        """Take in an RGB frame. Gives the tracks in view, from left to right, and those that have ended."""
        (found, checked), self._time = self._follow(pixels, time), time
        new = []
        if time - self._searched >= SEARCH_SECONDS - 1e-3:
            self._searched = time
            fresh: list[np.ndarray] = []
            for box in self._search.step(pixels, time, list(found.values())):
                if self._inside(box) and not _is_among(box, [*found.values(), *fresh]):
                    fresh.append(box)
            boxes = np.reshape(sorted(fresh, key=lambda box: box[0]), (-1, 4))
            owners = self._claim(boxes, [track for track in self.tracks if track not in found], time)
            found |= {track: boxes[column] for column, track in owners.items()}
            checked += owners.values()
            for track in owners.values():
                track.jumped = True
            new = [
                Track(box, _picture(pixels, box, 1), time) for n, box in enumerate(boxes) if n not in owners
            ]
        for track, box in found.items():
            track.see(pixels, box, time, track in checked)
        ended = [track for track in self.tracks if time - track.time > PATIENCE_SECONDS]
        self.tracks = [track for track in self.tracks if track not in ended] + new
        seen = sorted([*found, *new], key=lambda track: track.box[0])
        return [Sighting(track, track.box, track.confirmed, track.jumped) for track in seen], ended


def _is_among(box: np.ndarray, found: list[np.ndarray]) -> bool:
    """Whether most of a box, or of a smaller one that is `found`, lies in both."""
    others = np.reshape(found, (-1, 4))
    shared = (np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])).clip(0).prod(axis=1)
    areas = np.minimum((others[:, 2:] - others[:, :2]).prod(axis=1), (box[2:] - box[:2]).prod())
    return bool(np.any(shared > 0.5 * areas))
