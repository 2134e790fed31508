"""Walks whose joints have no names: the layout follows from the array's shape."""

import numpy as np

from zoo.errors import InputError
from zoo.tasks.gait.skeletons.joints import ANKLES, ELBOWS, HEAD, HIPS, KNEES, SHOULDERS, WRISTS
from zoo.tasks.gait.skeletons.layouts import IN_2D, KNOWN_COUNTS, LAYOUTS, SOURCES

_VALUES_A_JOINT = (3, 4, 7, 8)  # x, y and z, then perhaps a tracking state or a quaternion, or both
_MOST_EXTRA = 3  # columns, such as the frame's number, its time and the body's id
_SAMPLE = np.random.default_rng(0).random(40)  # of a walk; even steps could keep a wrong count in phase
# Lines between joints, and an adult's lengths for them in metres.
_STARTS = [*SHOULDERS, *ELBOWS, *HIPS, *KNEES, *SHOULDERS, *SHOULDERS, *ANKLES]
_ENDS = [*ELBOWS, *WRISTS, *KNEES, *ANKLES, *HIPS, *[HEAD] * 4]
_LENGTHS = np.repeat([0.28, 0.25, 0.42, 0.39, 0.48, 0.3, 1.45], 2)
_LIKE_A_BODY, _TIE = 0.3, 0.005  # misfits
_REACH = 1.4  # metres from a hip, within which all of an adult's joints lie


def _misfit(frames: np.ndarray, beside: np.ndarray) -> float:
    """How badly some frames make a body, and the columns `beside` them make counters and constants.

    A reading that is off by a column keeps much of a body's proportions. But it is flat, or has a joint far
    from the rest, or leaves out a column that goes up and down.
    """
    sample, places = (
        frames[(_SAMPLE * len(frames)).astype(int)[: len(frames)]],
        SOURCES[frames.shape[1]][:, 0],
    )
    with np.errstate(all="ignore"):
        lines = sample[:, places[_ENDS]] - sample[:, places[_STARTS]]
        errors = np.log(np.linalg.norm(lines, axis=2) / _LENGTHS)
        if not (whole := np.isfinite(errors).all(axis=1)).any():
            return np.inf
        sample, errors = sample[whole], errors[whole]
        offsets = (
            np.abs(sample - sample[:, places[HIPS[0]], None]) / np.exp(errors.mean(axis=1))[:, None, None]
        )
        offsets = np.nan_to_num(offsets) * sample.any(axis=2, keepdims=True)
        is_flat = np.median(offsets, axis=(0, 1)).min() == 0
        has_stray = np.mean(offsets.max(axis=(1, 2)) > _REACH) > 0.3
        wavering = (np.diff(beside, axis=0) < 0).any(axis=0).sum()
    return float(np.median(errors.std(axis=1)) + is_flat + has_stray + 0.2 * (wavering + np.mean(~whole)))


def unnamed_joints(array: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """The frames (time, joints, 3) in an array, and which of a table's columns lie beside the joints.

    Where several layouts fit the shape, it is the one that gives a body.
    """
    if array.ndim == 3 and array.shape[1] in LAYOUTS and array.shape[2] in _VALUES_A_JOINT:
        return array[..., :3], []
    width = array.shape[1] if array.ndim == 2 else 0
    readings: list[tuple[np.ndarray, list[int]]] = []
    for count in LAYOUTS:
        if width == 3:
            readings.append((array[: len(array) // count * count].reshape(-1, count, 3), []))
        for size in _VALUES_A_JOINT:
            extra = width - size * count
            for start in range(extra + 1 if extra <= _MOST_EXTRA else 0):
                end = start + size * count
                frames = array[:, start:end].reshape(-1, count, size)[..., :3]
                readings.append((frames, [*range(start), *range(end, width)]))
    if len(readings) > 1:
        misfits = [_misfit(frames, array[:, beside]) for frames, beside in readings]
        best, second = sorted(misfits)[:2]
        if second < min(best + _TIE, _LIKE_A_BODY):
            raise InputError("the columns can be read as a skeleton in two ways; name them in a header")
        return readings[misfits.index(best)]
    if readings:
        return readings[0]
    if array.shape[1:][-1:] == (2,) or any(0 <= width - 2 * count <= _MOST_EXTRA for count in LAYOUTS):
        raise InputError(IN_2D)
    raise InputError(f"{KNOWN_COUNTS}, each with x, y and z; this has the shape {array.shape}")
