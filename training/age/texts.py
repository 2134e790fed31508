"""What both age cards say."""

from zoo.store.manifest import Manifest, Terms
from zoo.tasks.age.labels.groups import GROUPS
from zoo.vision.checkpoints import RESNET18

DRAFT = Manifest(
    name="age-fast",
    architecture="age-fast",
    summary="Age and age group of each face in a photo.",
    labels=list(GROUPS),
    data=[
        "UTKFace (Zhang, Song and Qi, CVPR 2017). Its ages are its authors' labels: estimated by the DEX "
        "model, then checked by a person.",
        "FairFace (Karkkainen and Joo, WACV 2021): nine age bands, as its annotators estimated them. A band "
        "counts as a range of years.",
        "The shipped weights used lossily re-encoded parts of both: 21,113 faces at 160 px, and 40,000 at "
        "112.",
        "LFW and Families in the Wild give more faces, with no labelled age. The face check also saw public "
        "photos of cats and dogs.",
    ],
    limits=[
        "Not for checking one person's age for access, or for any legal decision. It estimates how old a "
        "face looks, and is often wrong by more than five years.",
        "UTKFace and FairFace name no people. UTKFace's near-duplicates were kept on one side of the split, "
        "but some people may be on both sides, which flatters the figures.",
        "The figures come from web photos, not from street cameras. Measure it on your own photos with "
        "zoo evaluate.",
        "Accuracy differs by age, gender and ethnicity. The slices also differ in their mix of ages.",
        "The detector (MTCNN) misses faces under about 20 pixels, many small profiles and most covered "
        "faces.",
        "A face that lies sideways or upside down gets no age, unless the file's EXIF tag turns it upright.",
    ],
    terms=[
        Terms(
            licence="LicenseRef-NonCommercial-Research",
            text="Trained on UTKFace and Families in the Wild, which are for non-commercial research only. "
            "So are these weights.",
        ),
        Terms(licence="CC-BY-4.0", text="Trained on FairFace (Karkkainen and Joo, WACV 2021)."),
        RESNET18.terms,
    ],
)
CHECK = (
    "The face check is a small network of its own, from ResNet-18's first half. It learnt upright faces "
    "against pets, turned faces and the detector's other mistakes."
)
