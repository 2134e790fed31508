"""What the chest X-ray models answer."""

from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from zoo.inference.results import Result

NOT_A_DEVICE = "Research software, not a medical device."
NOTICE = f'{NOT_A_DEVICE} "not_tb" does not mean healthy.'
UNCALIBRATED = "uncalibrated"


@dataclass(frozen=True)
class TbResult(Result):
    """`label` is "tb" where the calibrated `tb_probability` reaches `threshold`.

    `members` holds each network's own probability, before the vote and the calibration. After a change
    of weights, and until `calibrate`, the label is "uncalibrated" and there is no threshold.

    `abnormal_probability` is that of TB or pneumonia. Only `tb-fast` gives it, until its backbone changes.
    """

    tb_probability: float
    label: str
    threshold: float | None
    members: dict[str, float]
    abnormal_probability: float | None = None

    def describe(self) -> str:
        """The label and what it rests on."""
        members = "".join(
            f"; {name} {score:.2f}" for name, score in self.members.items() if len(self.members) > 1
        )
        threshold = "no threshold" if self.threshold is None else f"threshold {self.threshold:.3f}"
        abnormal = "" if self.abnormal_probability is None else f"; abnormal {self.abnormal_probability:.2f}"
        return f"{self.label} (probability {self.tb_probability:.3f}, {threshold}{members}{abnormal})"


@dataclass(frozen=True)
class LungResult(Result):
    """`box` is x0, y0, x1, y1 around both lungs; `lung_fraction` is their share of the image."""

    box: tuple[int, ...]
    lung_fraction: float
    mask_png: bytes = field(repr=False)

    @property
    def mask(self) -> np.ndarray:
        """True on the lungs, at the upright image's size."""
        return np.asarray(cv2.imdecode(np.frombuffer(self.mask_png, np.uint8), cv2.IMREAD_GRAYSCALE)) > 0

    def to_dict(self) -> dict[str, Any]:
        """All but the mask, which `--out` writes."""
        return {name: value for name, value in super().to_dict().items() if name != "mask_png"}

    def describe(self) -> str:
        """The lungs' size and place."""
        return f"lungs cover {self.lung_fraction:.1%} of the image, box {' '.join(map(str, self.box))}"
