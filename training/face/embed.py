"""`face-embed`, and a published embedder's accuracy."""

from pathlib import Path

import numpy as np

import zoo
from training.accelerated.jobs import Workshop
from training.accelerated.plan import TRAINING
from training.face.learning import student, teacher
from training.face.learning.faces import NAMED, UNNAMED
from training.face.lfw import DATA, LIMITS, TERMS, Lfw
from training.face.plan import seen
from zoo.metrics.intervals import share
from zoo.store.folder import SEEN
from zoo.store.manifest import Figure, Manifest
from zoo.tasks.face.architecture import EMBED_FRAME, EMBED_SIDE
from zoo.tasks.face.evaluate import right_over_folds
from zoo.tasks.face.model import EmbedSettings, FaceEmbed
from zoo.tasks.face.published.backbone import choose_pixels, with_backbone
from zoo.vision.checkpoints import RESNET18
from zoo.vision.dinov2 import DINOV2_SMALL

DRAFT = Manifest(
    name="face-embed",
    architecture="face-embed",
    summary="Same person or not, and who it is.",
    settings=EmbedSettings(frame=EMBED_FRAME).model_dump(),
    limits=[
        "It learnt the identities of about 5,000 people, mostly adult and light-skinned. Where it may be "
        "downloaded, face-sface is more accurate.",
        *LIMITS,
    ],
    data=[
        *DATA,
        "UTKFace's faces from age 3 up train as FairFace's do. It names no one, so it may hold other photos "
        "of LFW's test people, with no label.",
    ],
    terms=[TERMS, RESNET18.terms, DINOV2_SMALL.terms],
)


def train(shop: Workshop, lfw: Lfw, test: int, out: Path | None) -> FaceEmbed:
    """The model for this test fold."""
    recipe = student.RECIPES["student"]
    shop.learn(teacher, recipe.start, recipe.teachers)
    shop.learn(student, "student")
    files = {SEEN: seen(shop.data, shop.plan, *NAMED, *UNNAMED)}
    model = FaceEmbed(DRAFT, files, shop.restore("student", zoo.build("face-embed")))
    training = shop.plan["part"] == TRAINING
    named = training & np.isin(shop.plan["source"], NAMED)
    model.revise(
        training=[
            f"A teacher, DINOv2-small at {teacher.SIDE} px, learnt {named.sum():,} photos of "
            f"{len(set(shop.plan['person'][named])):,} people by the CosFace loss, and to tell those and "
            f"{(training & ~named).sum():,} unnamed faces apart within a batch. No published face embedder "
            "took part.",
            f"The shipped network, ResNet-18's first three stages at {EMBED_SIDE} px, learnt to give the "
            f"teacher's embedding on {recipe.pace.steps * student.FACES:,} of those faces, spoilt by blur, "
            "grey, poor light and occlusion, and blended with each other.",
            "Reproduce with: python -m training.face",
        ],
    )
    return model


def published(lfw: Lfw, source: str) -> list[Figure]:
    """An ONNX embedder's accuracy by LFW's protocol. Its pixels' form is never chosen on a scored fold."""
    model = with_backbone(FaceEmbed(DRAFT, {SEEN: b""}), source)
    crops = lfw.crops(model, f"published-{model.framing.side}")
    paired = np.intersect1d(lfw.pairs.rows, np.flatnonzero(crops.usable))
    right, scores = np.zeros(len(lfw.pair_folds), bool), {}
    for chooser, scored in ((1, lfw.pair_folds == 0), (0, lfw.pair_folds != 0)):
        print(choose_pixels(model, crops.pixels, lfw.people, lfw.rows(crops, chooser)))
        if (pixels := model.settings.pixels) not in scores:
            scores[pixels] = model.scores_of(
                model.codes_of(crops.pixels, paired), lfw.pairs.rows, crops.usable
            )
        right[scored] = right_over_folds(lfw.pairs.same, scores[pixels], lfw.pair_folds)[scored]
    people, refused = lfw.people[lfw.pairs.rows], np.isnan(scores[pixels])
    return share("accuracy over the folds", right, groups=people) + share(
        "pairs refused", refused, groups=people
    )
