"""Which value is white, in an array whose type does not say."""

import numpy as np

from zoo.errors import InputError

# Cubic and Lanczos resizing overshoot by a third at sharp corners, but by much only at few pixels.
_FARTHEST, _NEAR, _FEW = 0.4, 0.05, 0.05
_DIMMEST = 16  # a picture from 0 to 255 that is darker than this is likelier to be on some other scale
_DEEP_WHITES = (1023, 4095, 16383, 65535)


def _fits(pixels: np.ndarray, low: float, high: float, white: int) -> bool:
    """Whether the pixels lie from 0 to `white`, but for what resizing leaves."""
    if low < -_FARTHEST * white or high > (1 + _FARTHEST) * white:
        return False
    if low >= -_NEAR * white and high <= (1 + _NEAR) * white:
        return True
    return bool(np.mean((pixels < -_NEAR * white) | (pixels > (1 + _NEAR) * white)) <= _FEW)


def _white(pixels: np.ndarray, low: float, high: float) -> int | None:
    if pixels.dtype.kind == "f" and _fits(pixels, low, high, 1):
        return 1
    whole = pixels.dtype.kind != "f" or bool((pixels == np.rint(pixels)).all())
    if whole and low >= 0 and high <= 255:
        return 255
    lit = np.count_nonzero(pixels > 0)
    if high < _DIMMEST or (not whole and np.count_nonzero(pixels > 1 + _FARTHEST) < lit * _FEW):
        return None  # standardised, or from 0 to 1 with a few wild pixels
    if high <= (1 + _FARTHEST) * 255:
        return 255 if _fits(pixels, low, high, 255) else 65535 if whole and low >= 0 else None
    whites = _DEEP_WHITES[-1:] if whole and low >= 0 else _DEEP_WHITES
    return next((w for w in whites if high > w / 4 * (low < 0) and _fits(pixels, low, high, w)), None)


def whole_numbers(pixels: np.ndarray) -> np.ndarray:
    """The pixels as uint8 or uint16. A small overshoot is clipped, and an unclear range is refused.

    Example:
        >>> whole_numbers(np.array([[0.2, 1.001]]))
        array([[ 51, 255]], dtype=uint8)
    """
    if pixels.dtype.kind == "u" and pixels.itemsize <= 2:
        return pixels.astype(f"u{pixels.itemsize}", copy=False)  # in this machine's byte order
    if pixels.dtype.kind not in "iuf":
        raise InputError(f"pixels must be numbers; these are {pixels.dtype}")
    pixels = pixels.astype(np.float32) if pixels.dtype == np.float16 else pixels
    low, high = float(pixels.min()), float(pixels.max())
    if not np.isfinite(high - low) or not (white := _white(pixels, low, high)):
        raise InputError(
            f"pixels must clearly lie within 0 to 1, 0 to 255 or 0 to 65535; these run from {low:.4g} to "
            f"{high:.4g}"
        )
    levels = pixels.astype(np.float32).clip(0, white) * (255 if white == 1 else 1)
    return np.rint(levels).astype(np.uint8 if white <= 255 else np.uint16)
