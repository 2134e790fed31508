"""Lung masks in users' files, and how well answers overlap them."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from zoo.data.examples import Example
from zoo.errors import DataError, InputError
from zoo.metrics.evaluation import report_failures
from zoo.progress import track
from zoo.tasks.tb.results import LungResult
from zoo.vision.files import decode_pixels, read_file


def read_mask(files: Sequence[Path], size: tuple[int, ...]) -> np.ndarray:
    """The union of mask files at this (height, width). Lung is whatever is not (nearly) black."""
    union = np.zeros(size, bool)
    for file in files:
        try:
            pixels = np.atleast_3d(decode_pixels(read_file(file))).max(axis=2)
        except InputError as error:
            raise DataError(f"{file}: {error}.") from error
        lung = (pixels > pixels.max() // 4).astype(np.uint8) * 255
        if not 0 < lung.mean() < 255 * 0.65 or lung[[0, 0, -1, -1], [0, -1, 0, -1]].all():
            raise DataError(f"{file} is not a lung mask: light lungs on a black ground.")
        union |= cv2.resize(lung, size[::-1], interpolation=cv2.INTER_AREA) > 127
    return union


def with_usable_masks(examples: Sequence[Example]) -> Sequence[Example]:
    """The examples less those with a bad mask, which are reported.

    If all are bad, none is left out, so that the work stops at the first with its cause.
    """
    usable, errors = [], []
    for example in track(examples, "Checking masks"):
        try:
            read_mask(example.label, (1, 1))
            usable.append(example)
        except DataError as error:
            errors.append(f"Left out {example.path}: {error}")
    report_failures(errors if usable else [])
    return usable or examples


def dice(examples: Sequence[Example], results: Sequence[LungResult | None]) -> np.ndarray:
    """Each film's Dice coefficient, at the film's own size. A refused film has 0."""
    scores = np.zeros(len(examples))
    for row, (example, result) in enumerate(zip(examples, results, strict=True)):
        if result:
            found = result.mask
            drawn = read_mask(example.label, found.shape)
            scores[row] = 2 * (found & drawn).sum() / (found.sum() + drawn.sum())
    return scores
