"""What the three cards have in common."""

from training.tb.study import Study
from zoo.store.manifest import Terms
from zoo.tasks.tb.results import NOTICE
from zoo.vision.checkpoints import RESNET18

TERMS = [
    Terms(
        licence="LicenseRef-NonCommercial-Research",
        text="Trained on films that the NLM offers for research use. The weights are for non-commercial "
        "research only.",
    ),
    Terms(
        licence="CC-BY-NC-SA-4.0",
        text="The segmenter was trained on the Shenzhen lung masks of Stirenko et al., which have this "
        "licence.",
    ),
    RESNET18.terms,
]

LIMITS = [
    NOTICE,
    "For upright frontal chest films. It refuses negatives, turned films and other pictures, but its check "
    "was not trained or measured on lateral films or on X-rays of other body parts.",
    "Trained on two sites, with few children.",
]

SCREENING_LIMITS = [
    *LIMITS,
    "The training films are either normal or TB, old scars included. Other diseases are unknown to it: "
    "they may come back with either label.",
    "The probability is calibrated for a set in which half the films have TB, and the threshold for these "
    "two sites. Neither holds elsewhere until you run zoo finetune --calibrate-only on your own films.",
    "The heat map shows what moved the score. It does not locate lesions.",
]
WHOLE_FILM = "It sees the whole film, so labels and shapes outside the lungs can sway it."


def data(study: Study) -> list[str]:
    """The card's lines on data."""
    counts = [
        f"{site}: {(study.truth[study.sites == site] == 0).sum()} normal and "
        f"{study.truth[study.sites == site].sum()} TB"
        for site in sorted(set(study.sites))
    ]
    return [
        f"Films of the US National Library of Medicine (Jaeger et al., 2014). {'; '.join(counts)}. The "
        "published sets have 800; the shipped weights used a part of them, lossily re-encoded and squashed "
        "to 512 px.",
        "Lung masks: the NLM's for Montgomery, and those of Stirenko et al. (2018) for Shenzhen, some of "
        "which include the heart. Montgomery's sex and age: Gaggion et al. (2022).",
        "Splits are by patient as far as that is known. Montgomery's TB films of one sex and like age "
        "count as one patient. Shenzhen names no patients.",
        "The film check also saw LFW photos (Huang et al., 2007) and generated pictures, as examples of no "
        "film.",
    ]
