"""Drawing labelled faces for a batch, and scoring distributions on the validation faces."""

from typing import Any

import numpy as np
from keras import ops

from training.accelerated import pictures
from training.accelerated.banks import face_bank
from training.accelerated.jobs import Workshop
from training.accelerated.loop import Batch, Learner
from training.accelerated.pictures import Variation
from training.accelerated.plan import TRAINING, VALIDATION
from zoo.tasks.age.architecture import TEMPLATE
from zoo.tasks.age.fitting.loss import age_loss, middle_ages
from zoo.tasks.age.labels.groups import PAPER_GROUPS, Groups

BANK_SIDE, VIEW = 144, 0.86  # the network's crop is this share of the bank's
FAIRFACE_BANDS = Groups((0, 3, 10, 20, 30, 40, 50, 60, 70))
SOURCES = {"utkface": PAPER_GROUPS, "fairface": FAIRFACE_BANDS}
RANGE_WEIGHT = 3.0  # a range has only one of the loss's three terms

STREET = Variation(
    mirror_share=0.5, degrees=8, zoom=0.08, stretch=0.02, shift=0.04, trim_share=0.2, blur_share=0.3,
    blur=0.02, sharpen=1.0, gamma=0.3, tone=0.3, dark_share=0.15, exposure=0.2, cast=0.06, shade=0.15,
    grey_share=0.12, saturation=0.3, noise=7, cover_share=0.2,
)  # fmt: skip


class Faces:
    """The plan's faces."""

    def __init__(self, shop: Workshop) -> None:
        self.shop, self.plan, self.rng = shop, shop.plan, np.random.default_rng(0)
        template = (np.array(TEMPLATE) - 0.5) * VIEW + 0.5
        self.bank = face_bank(shop.data, shop.work, self.plan, template, BANK_SIDE)
        self.spans = np.nan_to_num(self.plan["span"])

    def rows(self, part: int, *sources: str) -> np.ndarray:
        """The usable rows of a part."""
        return np.flatnonzero(
            (self.plan["part"] == part) & self.plan["usable"] & np.isin(self.plan["source"], sources)
        )

    def chances(self, balance: float, unlabelled: float = 0.0) -> np.ndarray:
        """Running totals of each row's chance. The labelled sources weigh alike.

        An age band that is n times rarer is drawn n ** `balance` times more often than its share.
        """
        chances = np.zeros(len(self.spans))
        for source in SOURCES:
            rows = self.rows(TRAINING, source)
            bands = FAIRFACE_BANDS.index(middle_ages(self.spans[rows]))
            weights = np.bincount(bands)[bands] ** -balance
            chances[rows] = (1 - unlabelled) / len(SOURCES) * weights / weights.sum()
        rows = self.rows(TRAINING, "lfw", "fiw")
        chances[rows] = unlabelled / len(rows)
        return np.cumsum(chances) / chances.sum()

    def seen(self, rows: np.ndarray, variation: Variation = Variation()) -> Batch:
        """A batch of these rows, with their labels and the labels' weights."""
        spans = self.spans[rows]
        weights = np.where(spans[:, 0] == spans[:, 1], 1, RANGE_WEIGHT) * ~np.isnan(
            self.plan["span"][rows, 0]
        )
        draws = pictures.draw(rows, pictures.whole(len(rows), VIEW), variation, self.rng)
        return draws | {"spans": spans, "weights": np.float32(weights)}

    def drawn(self, chances: np.ndarray, size: int, variation: Variation) -> Batch:
        """A random batch."""
        return self.seen(np.searchsorted(chances, self.rng.random(self.shop.batch(size))), variation)

    def validate(self, learner: Learner, run: str) -> None:
        """Report each output's accuracy in each source's own groups, and its error in years."""
        rows, figures = self.rows(VALIDATION, *SOURCES), {}
        spans = self.spans[rows]
        for name, years in learner.answer(rows, self.shop.batch(192), self.seen).items():
            right = {
                source: (years @ groups.membership).argmax(axis=1) == groups.index(spans[:, 0])
                for source, groups in SOURCES.items()
            }
            exact = self.plan["source"][rows] == "utkface"
            median = ((0.5 - years.cumsum(axis=1) + years) / (years + 1e-12)).clip(0, 1).sum(axis=1) - 0.5
            figures[name] = [
                right["utkface"][exact].mean(),
                np.abs(median - spans[:, 0])[exact].mean(),
                right["fairface"][~exact].mean(),
            ]
        self.shop.report(run, **figures)


def years_of(logits: Any) -> Any:
    """Distributions over years, in float32."""
    return ops.softmax(ops.cast(logits, "float32"))


def label_loss(batch: Batch, years: Any) -> Any:
    """Each face's loss against its label; none for a face without one."""
    return age_loss(batch["spans"], years) * batch["weights"]
