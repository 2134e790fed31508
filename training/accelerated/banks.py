"""Banks: all of a run's pictures in one array, larger than the network's input so that they can be moved."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from filelock import FileLock

from training.accelerated.plan import Plan
from zoo.learning.cache import keyed
from zoo.store.staging import staged


def cached_bank(
    file: Path, plan: Plan, picture: Callable[[int], np.ndarray], *made_from: object
) -> np.ndarray:
    """The picture of each row of a plan. Runs that start together make it once."""
    file = keyed(file, plan, picture, *made_from)
    with FileLock(file.with_suffix(".lock")):
        if not file.exists():
            with ThreadPoolExecutor() as pool, staged(file) as stage:
                np.save(stage, np.stack(list(pool.map(picture, range(len(plan["path"]))))))
    return np.load(file, mmap_mode="r")


def face_bank(data: Path, work: Path, plan: Plan, template: np.ndarray, side: int) -> np.ndarray:
    """Crops that put each row's `landmarks`, in its photo after its `turns`, on a template (5, 2)."""
    target = (np.asarray(template) * side - 0.5) @ [1, 1j]

    def picture(row: int) -> np.ndarray:
        photo = np.rot90(np.asarray(cv2.imread(str(data / plan["path"][row])))[..., ::-1], plan["turns"][row])
        # As complex numbers, a turn with a change of scale is one factor.
        source, centred = (plan["landmarks"][row] - 0.5) @ [1, 1j], target - target.mean()
        factor = np.vdot(centred, source) / np.vdot(centred, centred)
        shift = source.mean() - factor * target.mean()
        matrix = np.array([[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag]])
        photo = np.ascontiguousarray(photo)
        photo = cv2.GaussianBlur(photo, (0, 0), 0.4 * abs(factor)) if abs(factor) > 1.5 else photo
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(photo, matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)

    return cached_bank(work / "faces.npy", plan, picture, target, side)


def film_bank(data: Path, work: Path, plan: Plan, side: int) -> np.ndarray:
    """Each film within its `frame`, squared and stretched to 255, with its `lungs` as a second channel."""

    def picture(row: int) -> np.ndarray:
        y0, x0, y1, x1 = plan["frame"][row]
        film = np.asarray(cv2.imread(str(data / plan["path"][row]), cv2.IMREAD_GRAYSCALE), np.float32)[
            y0:y1, x0:x1
        ]
        square = cv2.resize(
            film, (side, side), interpolation=cv2.INTER_AREA if len(film) > side else cv2.INTER_CUBIC
        )
        levels = np.rint(255 * (square - square.min()) / (np.ptp(square) or 1)).astype(np.uint8)
        return np.dstack([levels, cv2.resize(plan["lungs"][row], (side, side))])

    return cached_bank(work / "films.npy", plan, picture, side)
