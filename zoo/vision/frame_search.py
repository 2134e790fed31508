"""Search a video's frames for new faces, where the picture has changed."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import cv2
import numpy as np
import tensorflow as tf

from zoo.vision import yunet_search
from zoo.vision.detect import MIN_FACE, correct_boxes, detect_faces
from zoo.vision.haar import haar_boxes

FRAME = tf.TensorSpec([None, None, 3], tf.uint8)
BOXES = tf.TensorSpec([None, 4])
SEARCH_PIXELS = 1_000_000  # a larger frame is searched at this size; 720p is below it
REFRESH_SECONDS = 5.0  # between searches of the whole frame, changed or not
_BUDGET = {"mtcnn": 320_000, "haar": 320_000, "yunet": SEARCH_PIXELS}  # pixels a search, on average
_DETAIL = 2  # how many times finer than its search the pixels are by which a detector confirms a face
_CELL = 4  # pixels; frames are compared by the mean colours of such squares
_LEAST_CHANGE = 16  # of 255, in one colour; a sensor's noise and a codec's stay below it
_REMEMBERED = 4  # searched frames
_AT_ONCE = 4  # patches
_NO_BOXES = np.zeros((0, 4), np.float32)


@cache
def _graphs(name: str) -> tuple[Callable[..., tf.Tensor], Callable[..., tuple[tf.Tensor, tf.Tensor]]]:
    def search(frame: tf.Tensor, min_face: tf.Tensor) -> tf.Tensor:
        if name == "yunet":
            return yunet_search.detect_faces(frame, min_face).boxes
        # Over many searches of one scene, a photo's threshold would find faces in leaves and railings.
        faces = detect_faces(frame, min_face, working_pixels=_DETAIL**2 * SEARCH_PIXELS)
        return faces.boxes[faces.scores > 0.93]

    def check(frame: tf.Tensor, boxes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        if name == "yunet":
            corrected, _, scores = yunet_search.look_closely(frame, boxes)
        else:
            corrected, scores = correct_boxes(frame, boxes)
        return corrected, scores > 0.6

    searching = tf.function(search, [FRAME, tf.TensorSpec([])], autograph=False)
    return searching, tf.function(check, [FRAME, BOXES], autograph=False)


class FrameDetector:
    """A detector on RGB frames.

    Args:
        name: "mtcnn", "yunet", or "haar", whose faces MTCNN confirms.
        min_face: The size in pixels of the smallest face to search for.
    """

    def __init__(self, name: str, min_face: int = MIN_FACE) -> None:
        self.name, self.min_face = name, min_face
        self._search, self._check = _graphs(name)

    def search(self, pixels: np.ndarray, scale: float) -> np.ndarray:
        """The boxes (n, 4) of the faces that would be `MIN_FACE` pixels or more at this `scale`."""
        size = np.array(pixels.shape[1::-1])
        if size.min() * scale < MIN_FACE:
            return _NO_BOXES
        kept = scale if self.name == "haar" else min(_DETAIL * scale, 1)
        reduced, min_face = np.ceil(size * kept).astype(int), np.float32(MIN_FACE * kept / scale)
        small = cv2.resize(pixels, reduced.tolist(), interpolation=cv2.INTER_AREA)
        boxes = haar_boxes(small) if self.name == "haar" else self._search(small, min_face).numpy()
        return boxes * np.tile(size / reduced, 2)

    def check(self, pixels: np.ndarray, boxes: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Rough boxes put right, and whether each holds a face."""
        corrected, are_faces = self._check(pixels, np.array(boxes, np.float32))
        return corrected.numpy(), are_faces.numpy()


def _area(box: np.ndarray) -> int:
    return int((box[2] - box[0]) * (box[3] - box[1]))


def _patches(changed: np.ndarray) -> list[np.ndarray]:
    """Rectangles (x0, y0, x1, y1) in cells, with room around the changed cells for the faces among them."""
    reach = MIN_FACE // _CELL // 2
    joined = cv2.dilate(changed, np.ones((2 * reach + 1,) * 2, np.uint8))
    count, labels, stats, _ = cv2.connectedComponentsWithStats(joined)
    cells = np.bincount(labels[changed > 0], minlength=count)
    patches: list[np.ndarray] = []
    for x, y, width, height, _ in stats[1:][cells[1:] >= 4]:  # fewer are no face
        margin = min(width, height) // 8
        patch = np.array([x - margin, y - margin, x + width + margin, y + height + margin])
        patch = patch.clip(0, changed.shape[::-1] * 2)
        for number, other in enumerate(patches):
            both = np.r_[np.minimum(patch, other)[:2], np.maximum(patch, other)[2:]]
            if _area(both) <= _area(patch) + _area(other) + 500:  # what one more call costs, in cells
                patches[number] = both
                break
        else:
            patches.append(patch)
    everything = np.array([0, 0, *changed.shape[::-1]])
    return patches if sum(map(_area, patches)) < 0.8 * _area(everything) else [everything]


def _blanked(pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """A copy with the middle of each box flat. A detector spends most of its time on true faces."""
    blanked, inset = pixels.copy(), (boxes[:, 2:] - boxes[:, :2]) / 10
    for x0, y0, x1, y1 in (boxes + np.hstack([inset, -inset])).clip(0).astype(int):
        blanked[y0:y1, x0:x1] = cv2.mean(pixels[y0:y1, x0:x1])[:3]
    return blanked


class FrameSearch:
    """Finds faces in and around a `region` (x0, y0, x1, y1), frame after frame.

    Where a frame looks as it did at one of the last searches, and that search found no face, there is none.
    If more has changed than the detector can keep up with, some searches are at half size.
    """

    def __init__(self, detector: FrameDetector, region: np.ndarray) -> None:
        self._detector, self._region = detector, region
        self._faceless: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_REMEMBERED)  # cells, and which
        self._refreshed, self._credit = -np.inf, float(SEARCH_PIXELS)

    def _changed(self, cells: np.ndarray, outside_faces: np.ndarray) -> np.ndarray:
        changed = outside_faces.copy()
        for earlier, faceless in self._faceless:
            if earlier.shape == cells.shape:
                alike = cv2.inRange(cv2.absdiff(cells, earlier), (0,) * 3, (_LEAST_CHANGE,) * 3)
                changed[(alike & faceless) > 0] = 0
        return changed

    def step(self, pixels: np.ndarray, time: float, known: Sequence[np.ndarray]) -> np.ndarray:
        """The boxes (n, 4) of the faces in a frame. Those in `known` boxes may be left out."""
        margin = min(pixels.shape[:2]) // 4  # a face on the region's edge must be seen whole
        x0, y0, x1, y1 = (self._region + np.repeat([-margin, margin], 2)).clip(0).astype(int)
        view, corner = pixels[y0:y1, x0:x1], np.array([x0, y0, x0, y0])
        if not view.size:  # the frames have become smaller than they were
            return _NO_BOXES
        size = np.array(view.shape[1::-1])
        scale = min(MIN_FACE / self._detector.min_face, np.sqrt(SEARCH_PIXELS / size.prod()), 1)
        grid = np.ceil(size * scale / _CELL).astype(int)
        cells, cell = cv2.resize(view, grid.tolist(), interpolation=cv2.INTER_AREA), np.tile(size / grid, 2)

        def outside(boxes: Sequence[np.ndarray]) -> np.ndarray:
            mask = np.ones(grid[::-1], np.uint8)
            in_cells = (np.reshape(boxes, (-1, 4)) - corner) / cell
            for left, top, right, bottom in np.rint(in_cells).clip(0).astype(int):
                mask[top:bottom, left:right] = 0
            return mask

        if time - self._refreshed >= REFRESH_SECONDS:
            self._refreshed, self._credit = time, SEARCH_PIXELS
            self._faceless.clear()
        patches = _patches(self._changed(cells, outside(known)))
        cost = sum(map(_area, patches)) * _CELL**2
        self._credit = min(self._credit + _BUDGET[self._detector.name], SEARCH_PIXELS)
        in_full = cost <= self._credit or self._credit == SEARCH_PIXELS
        view = _blanked(view, np.reshape(known, (-1, 4)) - corner)

        def search(patch: np.ndarray) -> np.ndarray:
            left, top, right, bottom = np.rint(patch * cell).astype(int)
            boxes = self._detector.search(view[top:bottom, left:right], scale if in_full else scale / 2)
            return boxes + corner + np.array([left, top, left, top])

        with ThreadPoolExecutor(_AT_ONCE) as searchers:  # a small patch keeps only one core busy
            boxes = np.concatenate([_NO_BOXES, *searchers.map(search, patches)])
        if in_full:
            self._credit = max(self._credit - cost, 0)
            self._faceless.append((cells, outside([*known, *boxes])))
        return boxes[np.argsort([-_area(box) for box in boxes], kind="stable")]
