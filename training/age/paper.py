"""`age-ensemble` in the paper's own way: on UTKFace, from face-trained weights or with whole networks."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from training.accelerated.plan import TRAINING, VALIDATION
from training.age.learning.ensemble import COLUMNS
from training.age.study import Study
from zoo.learning.features import infer
from zoo.learning.heads import Rows
from zoo.learning.loop import Schedule, fit
from zoo.learning.prepare import prepare
from zoo.store.weights import copy_layers
from zoo.tasks.age.architecture import FACE_WEIGHTS, MEMBERS
from zoo.tasks.age.fitting import heads
from zoo.tasks.age.labels.groups import GROUPS, group_index
from zoo.tasks.age.model import AgeEnsemble
from zoo.tasks.age.train import restart_ensemble, spans_of

# The paper names no rate or batch size; these are Keras's defaults.
PAPER = Schedule(150, 1e-3, batch_size=32, weight_decay=0, constant_rate=True, optimizer="Adadelta")


def train_whole(
    network: keras.Model,
    member: str,
    crops: np.ndarray,
    groups: np.ndarray,
    rows: Rows,
    schedule: Schedule,
    checkpoint: Path,
) -> None:
    """Fine-tune one whole network under a softmax of its own."""
    alone = keras.Model(network.input, keras.layers.Dense(len(GROUPS))(network.get_layer(member).output))
    training, validation = rows

    def loss(targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        return keras.losses.sparse_categorical_crossentropy(targets, logits, from_logits=True)

    def validate() -> dict[str, float]:
        logits = infer(lambda batch: alone(batch, training=False), crops, validation)
        return {"val_loss": float(np.mean(loss(groups[validation], logits)))}

    def make_batch(batch: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
        return crops[batch], groups[batch]

    training = training[: 2 * schedule.batch_size] if schedule.epochs == 1 else training
    fit(alone, training, make_batch, loss, schedule, checkpoint, validate, (crops, groups, validation))


def train(model: AgeEnsemble, study: Study, arguments: Namespace) -> tuple[dict[str, keras.Model], str]:
    """Give the model its network. Returns each member's own regression, and what was done."""
    work, quick = study.shop.work, study.shop.quick
    restart_ensemble(model, vars(arguments), 64 if quick else arguments.side)
    first, second = (study.examples("utkface", part) for part in (TRAINING, VALIDATION))
    prepared, usable = prepare(model, [e.path for e in (*first, *second)], work, model.training_graph)
    crops, spans, used = prepared["inputs"], spans_of([*first, *second]), np.flatnonzero(usable)
    rows, note = (used[used < len(first)], used[used >= len(first)]), "The backbones stayed frozen."
    if arguments.paper_schedule:
        schedule = replace(PAPER, epochs=1, batch_size=4, keep_last=True) if quick else PAPER
        for member in MEMBERS:
            train_whole(
                model.network, member, crops, group_index(spans[:, 0]), rows, schedule, work / f"{member}.npz"
            )
        note = (
            f"Each network was first trained whole on UTKFace, with Adadelta, for {schedule.epochs} epoch(s)."
        )
    table = heads.features(model.network, crops, rows[0], work / "features.npy")
    regressions = {name: heads.fit_head(table[:, columns], spans, rows) for name, columns in COLUMNS.items()}
    copy_layers(regressions.pop("both"), model.network)
    model.store_weights()
    starts = [
        FACE_WEIGHTS[m].title if m in model.manifest.config["face_trained"] else "ImageNet" for m in MEMBERS
    ]
    return regressions, f"VGG-16 from {starts[0]} weights and ResNet-50 from {starts[1]} weights. {note}"
