"""`age-ensemble`, and the paper's table."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from training.age.study import DRAFT, TEST, Study, measure
from zoo.learning.features import infer
from zoo.learning.loop import Schedule, fit
from zoo.metrics.intervals import share
from zoo.store.manifest import Figure, Measurement
from zoo.store.weights import copy_layers
from zoo.tasks.age.architecture import FACE_WEIGHTS, MEMBERS
from zoo.tasks.age.fitting import heads
from zoo.tasks.age.labels.groups import GROUPS, MEMBERSHIP, group_index
from zoo.tasks.age.model import AgeEnsemble
from zoo.tasks.age.train import backbone_terms, restart_ensemble

# The paper names no rate or batch size; these are Keras's defaults.
PAPER = Schedule(150, 1e-3, batch_size=32, weight_decay=0, constant_rate=True, optimizer="Adadelta")


def train_whole(
    network: keras.Model, member: str, study: Study, schedule: Schedule, checkpoint: Path
) -> None:
    """The paper's way: fine-tune one whole network under a softmax of its own."""
    alone = keras.Model(network.input, keras.layers.Dense(len(GROUPS))(network.get_layer(member).output))
    (training, validation), groups = study.rows, group_index(study.spans[:, 0])

    def loss(targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        return keras.losses.sparse_categorical_crossentropy(targets, logits, from_logits=True)

    def validate() -> dict[str, float]:
        logits = infer(lambda crops: alone(crops, training=False), study.crops, validation)
        return {"val_loss": float(np.mean(loss(groups[validation], logits)))}

    def make_batch(batch: np.ndarray, *_: object) -> tuple[np.ndarray, np.ndarray]:
        return study.crops[batch], groups[batch]

    rows = training[: 2 * schedule.batch_size] if schedule.epochs == 1 else training
    fit(alone, rows, make_batch, loss, schedule, checkpoint, validate, (study.crops, groups, validation))


def _accuracies(head: keras.Model, table: np.ndarray, study: Study, part: str) -> list[Figure]:
    years = infer(lambda rows: tf.nn.softmax(head(rows)), table, np.arange(len(table)), 1024)
    right = study.usable & ((years @ MEMBERSHIP).argmax(axis=1) == group_index(study.spans[:, 0]))
    tested, trained = right[study.parts == TEST], right[study.rows[0]]
    return share("accuracy", tested, f"{part}, test") + share("accuracy", trained, f"{part}, training")


def make(arguments: Namespace, work: Path) -> AgeEnsemble:
    """Train and measure the model."""
    keras.utils.set_random_seed(PAPER.seed)
    draft = DRAFT.model_copy(update={"name": "age-ensemble", "architecture": "age-ensemble"})
    restart_ensemble(
        model := AgeEnsemble(draft, {}), vars(arguments), 64 if arguments.quick else arguments.side
    )
    side, face_trained = model.framing.side, model.manifest.config["face_trained"]
    study = Study.read(model, arguments.data, work, arguments.quick)
    note = "The backbones stayed frozen; the paper trains them whole."
    if arguments.paper_schedule:
        schedule = replace(PAPER, epochs=1, batch_size=4) if arguments.quick else PAPER
        for member in MEMBERS:
            train_whole(model.network, member, study, schedule, work / f"{member}.npz")
        note = f"Each network was first trained whole, with Adadelta, for {schedule.epochs} epoch(s)."

    table = heads.features(model.network, study.crops, study.rows[0], work / "features.npy")
    figures = []
    for name, columns in {**MEMBERS, "both": slice(None)}.items():
        head = heads.fit_head(table[:, columns], study.spans, study.rows)
        figures += _accuracies(head, table[:, columns], study, name)
    copy_layers(head, model.network)
    study.sign(model)

    test, poor = measure(model, study.test, ["shrunk to 32 px"])
    method = (
        "A logistic regression on one network's features, or on both, with age-fast's split. The paper's "
        "88.0% is not comparable: it starts from face-trained weights, its labels and its subset of VGGFace2 "
        "are not public, and with about 360 photos a person its split by image puts the same people on both "
        "sides."
    )
    starts = [FACE_WEIGHTS[member].title if member in face_trained else "ImageNet" for member in MEMBERS]
    model.revise(
        summary="Age and age group of each face, from VGG-16 and ResNet-50 (Abdullah et al., 2021).",
        measurements=[
            test,
            Measurement(title="Each network, and both", method=method, figures=figures),
            poor,
        ],
        terms=[*DRAFT.terms, *backbone_terms(model)],
        training=[
            f"VGG-16 from {starts[0]} weights and ResNet-50 from {starts[1]} weights, on crops of {side} px "
            f"made by the serving graph. {note}",
            f"A logistic regression on their next-to-last layers gives the group. It was fitted on "
            f"{len(study.rows[0]):,} faces, a third of them spoilt as by a poor camera, with the penalty "
            f"that did best on {len(study.rows[1]):,} others. A ridge regression places the age within the "
            "group.",
            "Reproduce with: python -m training.age --only age-ensemble",
        ],
    )
    return model
