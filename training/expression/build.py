"""Fitting the shipped model, step by step."""

from dataclasses import replace

import numpy as np
import tensorflow as tf
from safetensors.numpy import load

from training.expression import faces, photos, skull
from training.expression.clouds import face_scan
from training.expression.faces import FaceKit
from zoo.store.folder import WEIGHTS
from zoo.tasks.expression.architecture import filled_network
from zoo.tasks.expression.fitting.kernel_model import Reduction
from zoo.tasks.expression.model import ExpressionKasm
from zoo.tasks.expression.scans.register import register
from zoo.tasks.expression.scans.registrar import MESH, pack_mesh
from zoo.tasks.expression.scans.template import Template, smooth_fields

BEND_SEED = 6
_OWN_BEND, _SCAN_BEND = 0.005, 0.002  # their mean size in a person and in one scan, in sizes


def reduction_of(kit: FaceKit, people: int) -> Reduction:
    """Training shapes along their axes, with the true drift.

    Half of the people and of the scans are bent smoothly, as no face of the generator is, so that the model
    does not take all that is new to it for an expression. The points are float16, to halve them.
    """
    reduction = Reduction.of(kit.people(people, faces.TRAINING_SEED, complete=False)[0])
    rng, parts, reduced = np.random.default_rng(BEND_SEED), reduction.parts, reduction.reduced
    fields = smooth_fields(parts["mean"].reshape(-1, 3))
    bends = np.tensordot(fields, parts["axes"].reshape(len(fields), 3, -1), (0, 0)).reshape(
        -1, reduced.shape[1]
    )

    def bent(count: int, size: float) -> np.ndarray:
        sizes = rng.exponential(size, (count, 1)) * (rng.random((count, 1)) < 0.5)
        return sizes * rng.normal(size=(count, len(bends))) @ bends

    reduced = reduced + bent(people, _OWN_BEND)[reduction.data.people] + bent(len(reduced), _SCAN_BEND)
    drift = skull.true_drift(kit, reduction, max(2 * people, 200))
    return replace(
        reduction, reduced=reduced.astype(np.float16).astype(np.float32), parts=parts | {"drift": drift}
    )


def _doubt(model: ExpressionKasm, kit: FaceKit, template: Template, scans: int) -> dict[str, float]:
    """How strange the generator's faces get, and how expressive scans of bent neutral faces seem."""
    shapes, rng = model.shapes, np.random.default_rng(BEND_SEED)
    fields = smooth_fields(kit.generic / np.sqrt(kit.generic.var(axis=0).sum()))

    @tf.function(autograph=False)
    def measure(points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        reading = shapes.read(points)
        inside = shapes.model["mean"] + shapes.model.expand(reading.reduced)
        outside = reading.pose.apply(reading.whole)[0] - tf.reshape(inside, [-1, 3])
        return shapes.strangeness(outside), tf.norm(shapes.model.displacement(reading.reduced))

    neutrals = kit.faces(100, rng)
    usual = np.quantile(
        [measure(kit.scan(face, np.zeros(len(kit.units)), rng)[0])[0] for face in neutrals], 0.95
    )
    bent = neutrals[:scans] + fields @ rng.normal(0, 0.2, (scans, fields.shape[1], 3))
    registered = (register(template, face_scan(face, kit.triangles, rng).points).points for face in bent)
    strangeness, seeming = np.transpose([measure(np.float32(face)) for face in registered])
    return {
        "usual_strangeness": float(usual),
        "doubt": float(np.quantile(seeming / (strangeness - usual), 0.9)),
    }


def equip(model: ExpressionKasm, kit: FaceKit, head: FaceKit, quick: bool) -> None:
    """Give a fitted model the rest of the head, landmarks in 3D and 2D, and the mesh for raw scans."""
    parts = {name.removeprefix("model/"): value for name, value in load(model.files[WEIGHTS]).items()}
    layouts, metrics = photos.fit_layouts(kit, model.shapes, 10 if quick else 1000)
    forms = {"landmarks": kit.landmarks, "full_points": len(head.generic), "layouts": layouts}
    template = kit.template(parts["mean"].reshape(-1, 3).astype(np.float32))
    settings = model.settings.model_copy(update=forms | _doubt(model, kit, template, 1 if quick else 16))
    model.replace_network(
        filled_network(settings, parts | skull.head_parts(head) | {"layout_metrics": metrics})
    )
    model.revise(settings=settings.model_dump())
    model.files[MESH] = pack_mesh(template, parts["axes"])
    model.store_weights()
