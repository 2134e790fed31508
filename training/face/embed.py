"""`face-embed`, and a published embedder's accuracy."""

from pathlib import Path

import keras
import numpy as np

import zoo
from training.face.lfw import DATA, LIMITS, TERMS, Lfw
from zoo.learning.loop import Schedule, best_epoch
from zoo.metrics.intervals import share
from zoo.store.folder import SEEN
from zoo.store.manifest import Figure, Manifest
from zoo.store.weights import round_kernels
from zoo.tasks.face.architecture import EMBED_SIDE
from zoo.tasks.face.evaluate import right_over_folds
from zoo.tasks.face.fitting import embed as embed_training
from zoo.tasks.face.model import FaceEmbed
from zoo.tasks.face.published.backbone import choose_pixels, with_backbone
from zoo.vision.checkpoints import RESNET18

SCHEDULE = Schedule(epochs=20, learning_rate=1e-3, batch_size=64, weight_decay=0.2)

DRAFT = Manifest(
    name="face-embed",
    architecture="face-embed",
    summary="Same person or not, and who it is.",
    limits=[
        "It learnt from LFW alone: news photos, mostly of adult, light-skinned men. For real use, take "
        "face-sface.",
        *LIMITS,
    ],
    data=DATA,
    terms=[TERMS, RESNET18.terms],
)


def train(lfw: Lfw, test: int, out: Path | None) -> tuple[FaceEmbed, np.ndarray]:
    """The model for this test fold, and which of that fold's pairs it gets right."""
    keras.utils.set_random_seed(0)
    model = FaceEmbed(DRAFT, {}, zoo.build("face-embed"))
    crops, (training, validation) = lfw.crops(model, "embed"), lfw.others(test)
    rows, schedule = (lfw.rows(crops, *training), lfw.rows(crops, validation)), lfw.schedule(SCHEDULE)
    checkpoint = lfw.work / f"embed-{test}.npz"
    history = embed_training.train_anew(model, crops.pixels, lfw.people, rows, schedule, checkpoint)
    round_kernels(model.network)
    scoring = embed_training.choose_metric(model, crops.pixels, lfw.people, rows)
    right = lfw.finish(model, crops, test)
    model.revise(
        history=history,
        training=[
            f"ResNet-18 without its last block, from ImageNet weights, at {EMBED_SIDE} px, with the CosFace "
            f"loss on {len(rows[0]):,} photos of {len(set(lfw.people[rows[0]])):,} people, for "
            f"{schedule.epochs} epochs. Epoch {best_epoch(history)} did best on the validation people; its "
            "loss there is 1 less the AUC.",
            "The network was then cut after its third stage, whose principal components are the embedding.",
            scoring,
            "Reproduce with: python -m training.face",
        ],
    )
    return model, right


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
