"""Figures and a threshold from networks that each left one site out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from training.accelerated.plan import TEST, Plan
from training.tb.learning.films import SENSITIVITY
from zoo.metrics.intervals import auc, bootstrap, share
from zoo.store.manifest import Figure, Measurement
from zoo.tasks.tb.evaluate import call_figures, specificity_at_90
from zoo.tasks.tb.screening.calibration import Calibration

SPECIFICITY = 0.7  # the WHO's minimum for triage, with `SENSITIVITY`
LOCAL_FILMS = (20, 40, 60, 100, 200)
_DRAWS = 200


@dataclass(frozen=True)
class LeftOut:
    """For some sites, the logit of every film from the network that never saw that site."""

    plan: Plan
    logits: dict[str, np.ndarray]
    scored: np.ndarray  # which films the film check lets through
    sensitivity: float = SENSITIVITY

    @property
    def truth(self) -> np.ndarray:
        """1 for TB."""
        return (self.plan["label"] == "tb").astype(int)

    def rows(self, site: str, tuning: bool = False) -> np.ndarray:
        """A site's films; for `tuning`, those that are scored and not for testing."""
        kept = self.scored & (self.plan["part"] != TEST) if tuning else True
        return np.flatnonzero((self.plan["site"] == site) & kept)

    def calibration_on(self, *sites: str) -> Calibration:
        """Platt scaling on these sites together. For any sensitivity, the threshold is the worst site's."""
        logits = [self.logits[site][self.rows(site, True)] for site in sites]
        truth = [self.truth[self.rows(site, True)] for site in sites]
        pooled = Calibration.fit(np.concatenate(logits), np.concatenate(truth))
        shares = np.arange(1, len(pooled.positives) + 1) / (len(pooled.positives) + 1)
        each = [
            np.sort(pooled.probability(scores[labels == 1]))
            for scores, labels in zip(logits, truth, strict=True)
        ]
        lowest = np.min(
            [own[(np.floor(shares * (len(own) + 1)).astype(int) - 1).clip(0)] for own in each], axis=0
        )
        return pooled.model_copy(
            update={"positives": (np.floor(lowest * 1e5 - 0.5).clip(0) / 1e5).round(5).tolist()}
        )

    @cached_property
    def calibration(self) -> Calibration:
        """The shipped model's."""
        return self.calibration_on(*self.logits)

    def scores(self, site: str) -> np.ndarray:
        """The logits of the network without this site. A refused film gets the worst."""
        return np.where(self.scored, self.logits[site], 1e4 * (1 - 2 * self.truth))

    def calls(self, site: str, calibration: Calibration | None = None) -> np.ndarray:
        """Which films that network calls TB."""
        calibration = calibration or self.calibration
        return np.asarray(calibration.probability(self.scores(site))) >= calibration.threshold(
            self.sensitivity
        )

    def merits(self) -> tuple[float, float]:
        """For choosing a recipe: the mean AUC and specificity, on the films that are not for testing."""
        rows = {site: self.rows(site, True) for site in self.logits}
        areas = [auc(self.truth[r], self.logits[site][r]) for site, r in rows.items()]
        clear = [1 - self.calls(site)[r[self.truth[r] == 0]].mean() for site, r in rows.items()]
        return float(np.mean(areas)), float(np.mean(clear))

    def _mean_auc(self, rows: np.ndarray, part: str) -> list[Figure]:
        sites = self.plan["site"][rows]
        scores = np.select(
            [sites == site for site in self.logits], [self.scores(site)[rows] for site in self.logits]
        )

        def mean(truth: np.ndarray, scores: np.ndarray, sites: np.ndarray) -> float:
            return float(np.mean([auc(truth[sites == site], scores[sites == site]) for site in self.logits]))

        return bootstrap(
            "mean AUC at a left-out site",
            mean,
            self.truth[rows],
            scores,
            sites,
            unit="",
            part=part,
            groups=self.plan["patient"][rows],
        )

    def measurement(self, more: str) -> Measurement:
        """Each site's figures, and their mean."""
        every = np.concatenate([self.rows(site) for site in self.logits])
        figures = self._mean_auc(every, "all") + self._mean_auc(
            every[self.plan["part"][every] == TEST], "test patients alone"
        )
        for site in self.logits:
            rows = self.rows(site)
            truth, scores, patients = self.truth[rows], self.scores(site)[rows], self.plan["patient"][rows]
            figures += bootstrap("AUC", auc, truth, scores, unit="", part=site, groups=patients)
            figures += call_figures(truth, self.calls(site)[rows], site, patients)[:2]
            figures += bootstrap(
                "specificity at 90% sensitivity", specificity_at_90, truth, scores, part=site, groups=patients
            )
        for site in self.logits:
            rows, others = (
                self.rows(site),
                self.calibration_on(*(other for other in self.logits if other != site)),
            )
            part = f"{site}, with the threshold of the other sites"
            figures += call_figures(
                self.truth[rows], self.calls(site, others)[rows], part, self.plan["patient"][rows]
            )[:2]
        method = (
            "Not the shipped weights: networks made the same way, each without one site, and scored on it "
            "while training. A refused film counts as wrong. The default threshold was chosen on these "
            "scores, less those of the test patients, so its sensitivity is 90% or more by design. The last "
            f"rows show a threshold that never saw the site. {more}"
        )
        return Measurement(title="At a site that was left out", method=method, figures=figures)

    def local_calibration(self) -> Measurement:
        """What `--calibrate-only` gives with so many of a site's own films."""
        figures, rng = [], np.random.default_rng(0)
        for site in self.logits:
            rows = self.rows(site)
            sick, well = (
                self.logits[site][rows[self.scored[rows] & (self.truth[rows] == label)]] for label in (1, 0)
            )
            for count in (count for count in LOCAL_FILMS if count // 2 <= 0.7 * len(sick)):
                outcomes = []
                for drawn in (rng.permutation(sick) for _ in range(_DRAWS)):
                    own = Calibration(slope=1, intercept=0, positives=sorted(drawn[: count // 2]))
                    threshold = own.threshold(SENSITIVITY)
                    outcomes.append((np.mean(drawn[count // 2 :] >= threshold), np.mean(well < threshold)))
                part, (found, clear) = f"{site}, {count} films", np.transpose(outcomes)
                for name, values in {"sensitivity": found, "specificity": clear}.items():
                    low, high = np.percentile(values, [2.5, 97.5])
                    figures.append(
                        Figure(name=name, value=values.mean(), low=low, high=high, n=_DRAWS, slice=part)
                    )
                figures += share("draws with both", (found >= SENSITIVITY) & (clear >= SPECIFICITY), part)
        method = (
            "The same networks, with a threshold from some of the left-out site's films, half of them TB, "
            f"and scored on its other TB films and its normal ones. Each row is the mean of {_DRAWS} draws, "
            f"and the range of 95% of them. Both means a sensitivity of {SENSITIVITY:.0%} and a specificity "
            f"of {SPECIFICITY:.0%}."
        )
        return Measurement(title="With a site's own threshold", method=method, figures=figures)
