"""What the three cards have in common."""

from zoo.store.manifest import Terms
from zoo.tasks.tb.results import NOTICE
from zoo.vision.checkpoints import RESNET18

TERMS = [
    Terms(
        licence="LicenseRef-NonCommercial-Research",
        text="Trained on films that their makers offer for research use. The weights are for non-commercial "
        "research only.",
    ),
    Terms(
        licence="CC-BY-NC-SA-4.0",
        text="The segmenter was trained on the Shenzhen lung masks of Stirenko et al., which have this "
        "licence. So, as far as we know, have the films of TBX11K and of Cohen et al.",
    ),
    RESNET18.terms,
]

LIMITS = [
    NOTICE,
    "For upright frontal chest films, in the film's own file. It refuses parts of films, negatives, turned "
    "films, screenshots and other pictures, at the rates on lung-segmenter's card.",
    "It was trained on few children.",
]
SCREENING_LIMITS = [
    *LIMITS,
    '"tb" tells TB, old scars included, from a normal film. It does not tell TB from pneumonia, and other '
    "diseases are unknown to it.",
    "The default threshold keeps the sensitivity at the hardest site that we have, and so calls many normal "
    "films TB. The probability is calibrated for a set in which half the films have TB. Set both for your "
    "site with zoo finetune --calibrate-only.",
    "It sees only what the segmenter takes for lung, which can leave out lung that is wholly white.",
    "The heat map shows what moved the score. It does not locate lesions.",
]
THRESHOLD = (
    "The calibration and the threshold come from the networks that left a site out, on that site's films. "
    "For any sensitivity, the threshold is that of the site where it is lowest."
)
DATA = [
    "Montgomery and Shenzhen, from the US National Library of Medicine (Jaeger et al., 2014), and Sakha-TB, "
    "have both TB and normal films. The shipped weights used 700 of the NLM's 800 films, squashed to 512 px, "
    "and 302 of Sakha's, at 224 px.",
    "Other sources, at up to 352 px: TBX11K (Liu et al., 2020), NIH ChestX-ray14 (Wang et al., 2017; labels "
    "mined from reports), Kermany et al. (2018; children) and Cohen et al. (2020). tb-fast and the film "
    "check learn from them. All our films are lossily re-encoded.",
    "Lung masks: the NLM's for Montgomery, and those of Stirenko et al. (2018) for Shenzhen, some of "
    "which include the heart. Montgomery's sex and age: Gaggion et al. (2022).",
    "Splits are by patient as far as that is known. Montgomery's TB films of one sex and like age "
    "count as one patient. Where a source names no patients, each film counts as one.",
    "The film check also saw lateral films and CT slices (Cohen et al.), abdomens (Lakhani et al., 2018), "
    "hands (Stanford), knees (the Osteoarthritis Initiative), photos of cats and dogs, and generated "
    "pictures.",
]
