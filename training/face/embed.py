"""`face-embed`, and a published embedder's accuracy."""

from pathlib import Path

import keras
import numpy as np

import zoo
from training.face.lfw import DATA, LIMITS, TERMS, Crops, Lfw
from zoo.gallery.people import turns
from zoo.gallery.probes import probe
from zoo.gallery.store import Gallery
from zoo.learning.loop import Schedule, best_epoch
from zoo.metrics.intervals import share
from zoo.store.folder import SEEN
from zoo.store.manifest import Figure, Manifest, Measurement
from zoo.store.weights import round_kernels
from zoo.tasks.face.architecture import EMBED_SIDE
from zoo.tasks.face.evaluate import right_over_folds
from zoo.tasks.face.fitting import embed as embed_training
from zoo.tasks.face.model import FaceEmbed
from zoo.tasks.face.published.backbone import choose_pixels, with_backbone
from zoo.vision.checkpoints import RESNET18

SCHEDULE = Schedule(epochs=20, learning_rate=1e-3, batch_size=64, weight_decay=0.2)
PHOTOS_A_PERSON = 3  # enrolled, in the test of galleries

DRAFT = Manifest(
    name="face-embed",
    architecture="face-embed",
    summary="Same person or not, and who it is.",
    limits=[
        "It confuses relatives. It is about as good as LFW alone can teach, and far below models trained "
        "on millions of faces. For real use, give it a published embedder with zoo finetune --backbone.",
        *LIMITS,
    ],
    data=DATA,
    terms=[TERMS, RESNET18.terms],
)


def _galleries(lfw: Lfw, model: FaceEmbed, crops: Crops, test: int) -> Measurement:
    rows = lfw.rows(crops, test)
    codes, people, rng = model.codes_of(crops.pixels, rows), lfw.people, np.random.default_rng(0)
    rank = turns(people[rows])
    figures = []
    for size in (3,) if lfw.quick else (3, 30, 300):
        named, alarms = [], []
        everyone = rng.permutation(np.unique(people[rows]))
        for start in range(0, min(len(everyone) - size, 300), size):
            inside = np.isin(people[rows], everyone[start : start + size])
            enrolled, probes = (
                rows[inside & (rank < PHOTOS_A_PERSON)],
                rows[~inside | (rank >= PHOTOS_A_PERSON)],
            )
            gallery = Gallery([f"{person:06}" for person in people[enrolled]], codes[enrolled], enrolled)
            places = {int(name): place for place, name in enumerate(gallery.names)}
            trial = probe(
                gallery, model.metric, codes[probes], np.array([places.get(p, -1) for p in people[probes]])
            )
            named.append((trial.right & (trial.own >= model.threshold_for(size)))[trial.known])
            alarms.append((trial.other >= model.threshold_for(size))[~trial.known])
        figures += share("known people named", np.concatenate(named), f"{size} people")
        figures += share("strangers named", np.concatenate(alarms), f"{size} people")
    method = (
        f"Galleries of test people, with up to {PHOTOS_A_PERSON} photos each and the default threshold, "
        "which is set to name 1% of strangers' faces. The fold's other usable photos are the probes."
    )
    return Measurement(title="Galleries", method=method, figures=figures)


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
    measurements, right = lfw.finish(model, crops, test)
    model.revise(
        history=history,
        measurements=[*measurements, _galleries(lfw, model, crops, test)],
        training=[
            f"ResNet-18 without its last block, from ImageNet weights, at {EMBED_SIDE} px, with the CosFace "
            f"loss on {len(rows[0]):,} photos of {len(set(lfw.people[rows[0]])):,} people, for "
            f"{schedule.epochs} epochs. Epoch {best_epoch(history)} did best on the validation people; its "
            "loss there is 1 less the AUC.",
            "The network was then cut after its third stage, whose principal components are the embedding. "
            "That did better on the validation people than the trained head.",
            scoring,
            model.threshold_note,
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
    return share("accuracy over the folds", right) + share("pairs refused", np.isnan(scores[pixels]))
