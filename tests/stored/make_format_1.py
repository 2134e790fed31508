"""Writes format-1.tar.xz: what soma-zoo 0.1.0 stored, its inputs, and the answers that it gave.

    PYTHONPATH=CHECKOUT_OF_c32f62b python -P tests/stored/make_format_1.py

Every stored weight is a short repeated pattern, so the archive is small and owes nothing to the shipped
models.
"""

import json
import os
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors.numpy import load, save

import zoo
from tests import tiny
from tests.support import face, film, write

ARCHIVE = Path(__file__).resolve().with_name("format-1.tar.xz")
PATTERN = np.random.default_rng(0).normal(size=1009)


def patterned(content, biases):
    tensors = {}
    for name, value in load(content).items():
        if name.endswith(("kernel", "axes", "damping")):
            size = np.prod(value.shape[:-1])
            made = np.resize(PATTERN, value.shape) * (0.05 if name == "damping" else 1) / np.sqrt(size)
        elif name in biases:
            made = np.broadcast_to(biases[name], value.shape)
        else:
            made = np.full(value.shape, name.endswith(("gamma", "variance", "spread", "within", "people")))
        tensors[name] = made.astype(np.float16).astype(np.float32)
    return save(tensors)


def stand_in(name, **biases):
    """The shipped model's class and manifest around patterned weights."""
    model = zoo.load(name)
    files = {
        file: patterned(content, {"head/bias": biases.get(file.split(".")[0], 0)})
        for file, content in model.files.items()
    }
    files["seen.safetensors"] = save({"fingerprints": np.zeros(0, np.uint64)})
    model = type(model)(model.manifest, files)
    model.store_weights()
    model.revise(measurements=[], history=[])
    return model


def outlines(folder):
    rng = np.random.default_rng(0)
    mean, smile = rng.normal(size=(2, 12, 2))
    for person in range(8):
        neutral = mean + rng.normal(0, 0.08, mean.shape)
        (folder / f"p{person}").mkdir(parents=True)
        np.save(folder / f"p{person}" / "neutral.npy", neutral)
        np.save(folder / f"p{person}" / "happy.npy", neutral + smile * rng.uniform(0.08, 0.12))


def main():
    for make in (tiny.films, tiny.photos, tiny.walks, outlines):
        make(Path("scratch", make.__name__))
    photos = [str(write(Path("inputs", f"{seed}.png"), face(seed, 96))) for seed in (1, 2)]
    chest = [str(write(Path("inputs/film.png"), np.asarray(Image.fromarray(film(5)).resize((224, 224)))))]
    np.save("inputs/walk.npy", np.load("scratch/walks/walker 2/0.npy")[10:150].astype(np.float32))
    np.save("inputs/shape.npy", np.load("scratch/outlines/p3/happy.npy"))
    walk, shape = ["inputs/walk.npy"], ["inputs/shape.npy"]

    screening, voting = (
        stand_in(name, segmenter=3, film_check=[50, 0, 0, 0]) for name in ("tb-fast", "tb-ensemble")
    )
    shapes = zoo.load("expression-kasm").finetune("scratch/outlines")
    stored = {
        "tuned-tb": (screening.finetune("scratch/films", epochs=2), chest),
        "tb-ensemble": (voting, chest),
        "age": (stand_in("age-fast"), photos[:1]),
        "age-ensemble": (stand_in("age-ensemble"), photos[:1]),
        "face-gallery": (stand_in("face-embed").enroll("scratch/photos"), photos),
        "hybrid": (stand_in("face-hybrid"), [photos]),
        "gait-gallery": (stand_in("gait-embed").enroll("scratch/walks"), walk),
        "ols-gallery": (stand_in("gait-ols").enroll("scratch/walks"), walk),
        "shape-gallery": (shapes.enroll("scratch/outlines"), shape),
    }
    answers = {}
    for name, (model, inputs) in stored.items():
        model.save(Path("folders", name))
        results = model.predict([tuple(each) if isinstance(each, list) else each for each in inputs])
        answers[name] = {"inputs": inputs, "results": [result.to_dict() for result in results]}
        if hasattr(results[0], "points"):
            answers[name]["points"] = results[0].points.tolist()
    stored["gait-gallery"][0].export("repository", base_path="/models")
    Path("answers.json").write_text(json.dumps(answers, indent=1))
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        for part in ("answers.json", "inputs", "folders", "repository"):
            archive.add(part)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
