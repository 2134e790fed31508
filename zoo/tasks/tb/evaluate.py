"""How good a set of answers is. A refused film counts as wrong."""

from collections.abc import Sequence

import numpy as np

from zoo.data.examples import Example
from zoo.data.splits import join_groups
from zoo.metrics.intervals import auc, bootstrap, share, slices
from zoo.store.manifest import Figure
from zoo.tasks.tb.films.masks import dice
from zoo.tasks.tb.results import LungResult, TbResult


def scored(examples: Sequence[Example], results: Sequence[TbResult | None]) -> tuple[np.ndarray, ...]:
    """The labels, the probabilities and the calls. A refused film gets the worst of each."""
    truth = np.array([example.label for example in examples])
    pairs = list(zip(truth, results, strict=True))
    probabilities = np.array([r.tb_probability if r else 1.0 - label for label, r in pairs])
    return truth, probabilities, np.array([int(r.label == "tb") if r else 1 - label for label, r in pairs])


def specificity_at_90(truth: np.ndarray, scores: np.ndarray) -> float:
    """The specificity at the highest threshold that catches 90% of these films' TB."""
    positives = np.sort(scores[truth == 1])
    if len(positives) in (0, len(truth)):
        return np.nan
    return float(np.mean(scores[truth == 0] < positives[len(positives) // 10]))


def call_figures(
    truth: np.ndarray, calls: np.ndarray, part: str = "all", patients: np.ndarray | None = None
) -> list[Figure]:
    """Sensitivity, specificity and accuracy of yes-or-no calls."""
    right, patients = truth == calls, np.arange(len(truth)) if patients is None else patients
    return (
        share("sensitivity", right[truth == 1], part, patients[truth == 1])
        + share("specificity", right[truth == 0], part, patients[truth == 0])
        + share("accuracy", right, part, patients)
    )


def screening_figures(examples: Sequence[Example], results: Sequence[TbResult | None]) -> list[Figure]:
    """Ranking, calls and calibration overall, then AUC and calls by each attribute."""
    truth, probabilities, calls = scored(examples, results)
    patients = join_groups([example.person for example in examples], [])
    has_calls = all(result.threshold is not None for result in results if result)

    def of(rows: np.ndarray, part: str) -> list[Figure]:
        area = bootstrap(
            "AUC", auc, truth[rows], probabilities[rows], unit="", part=part, groups=patients[rows]
        )
        return area + (call_figures(truth[rows], calls[rows], part, patients[rows]) if has_calls else [])

    figures = of(np.ones(len(truth), bool), "all")
    figures += share("accuracy at probability 0.5", (probabilities >= 0.5) == truth, groups=patients)
    figures += bootstrap(
        "specificity at 90% sensitivity", specificity_at_90, truth, probabilities, groups=patients
    )
    figures += bootstrap("Brier score", np.mean, (probabilities - truth) ** 2, unit="", groups=patients)
    figures += share("refused", np.array([result is None for result in results]), groups=patients)
    for part, rows in slices([example.attributes for example in examples]):
        figures += of(rows, part)
    return figures


def segmentation_figures(examples: Sequence[Example], results: Sequence[LungResult | None]) -> list[Figure]:
    """The Dice coefficient overall and by each attribute."""
    scores, patients = dice(examples, results), join_groups([example.person for example in examples], [])
    figures = bootstrap("Dice", np.mean, scores, unit="", groups=patients)
    figures += share("refused", np.array([result is None for result in results]), groups=patients)
    for part, rows in slices([example.attributes for example in examples]):
        figures += bootstrap("Dice", np.mean, scores[rows], unit="", part=part, groups=patients[rows])
    return figures
