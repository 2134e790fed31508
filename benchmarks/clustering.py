"""How well `zoo cluster` groups 3,000 LFW photos, and what 100,000 faces cost it.

    python -m benchmarks.clustering --data DATA [--model face-sface] [--part test|validation|scale]

The default threshold was chosen on the people of LFW's folds 1 to 5. The test takes people of folds 6 to 10.
"""

import argparse
import copy
import os
import resource
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from sklearn.metrics.cluster import pair_confusion_matrix

import zoo
from zoo.inference.batching import Row
from zoo.tasks.face.clustering.photos import cluster_photos
from zoo.vision.detect import dominant_face, prominence
from zoo.vision.model import portrait

PHOTOS, FACES = 3000, 100_000


def lfw_photos(data: Path, part: str) -> list[Path]:
    """All the photos of random people from one half of the folds, up to `PHOTOS`."""
    lines = [line.split() for line in (data / "lfw" / "people.txt").read_text().splitlines()[1:]]
    folds = np.cumsum([len(line) == 1 for line in lines])
    names = [
        line[0]
        for line, fold in zip(lines, folds, strict=True)
        if line[1:] and (fold > 5) == (part == "test")
    ]
    drawn = np.random.default_rng(0).permutation(names)
    return [photo for name in drawn for photo in sorted((data / "lfw" / name).glob("*.jpg"))][:PHOTOS]


def pairwise(people: Any, clusters: Any) -> tuple[float, float, float]:
    """Precision, recall and F1 of the pairs that share a cluster."""
    (_, wrong), (missed, right) = pair_confusion_matrix(people, clusters)
    return right / (right + wrong), right / (right + missed), 2 * right / (2 * right + wrong + missed)


def accuracy(model: Any, photos: list[Path]) -> str:
    """All faces are clustered, and each photo's central one is scored. A photo without one stands alone."""
    clustering, clusters = model.cluster(photos), []
    for place, photo in enumerate(clustering.photos):
        boxes = np.array([face.box for face in photo.faces], np.float32).reshape(-1, 4)
        central = int(dominant_face(prominence(boxes, np.array([250, 250], np.float32))))
        clusters.append(photo.faces[central].cluster if central >= 0 else -1 - place)
    people = [photo.parent.name for photo in photos]
    precision, recall, f1 = pairwise(people, clusters)
    return (
        f"{len(set(people)):,} people; {clustering.describe()}\n"
        f"pairwise F1 {f1:.3f}, precision {precision:.3f}, recall {recall:.3f}"
    )


def scale(model: Any) -> str:
    """Everything after the networks, on simulated embeddings: one person has 20,000 faces, and most a few."""
    rng, side = np.random.default_rng(0), model.framing.side
    crop = np.asarray(Image.open(portrait()[1]).crop((160, 120, 360, 320)).resize((side, side)))
    people = np.where(rng.random(FACES) < 0.2, 0, (30_000 * rng.random(FACES) ** 3).astype(int))
    centres = rng.normal(size=(30_000, model.embed(crop[None]).shape[1]))

    def rows(sources: list[Any], _: object) -> Iterator[Row]:
        for some in np.array_split(people, FACES // 1000):
            codes = (centres[some] + rng.normal(0, 0.6, centres[some].shape)).astype(np.float32)
            for query, key in zip(
                model.metric.queries(codes).numpy(), model.metric.keys(codes).numpy(), strict=True
            ):
                yield {
                    "count": 1,
                    "boxes": [(0, 0, 99, 99)],
                    "crops": [crop],
                    "queries": [query],
                    "keys": [key],
                }

    simulated, start = copy.copy(model), time.process_time()
    simulated.rows = rows
    clustering = cluster_photos(simulated, [portrait()[1]] * FACES)
    clustered = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        clustering.write(Path(folder, "out"))
    f1 = pairwise(people, [photo.faces[0].cluster for photo in clustering.photos])[2]  # type: ignore[union-attr]
    return (
        f"{clustering.describe()}\npairwise F1 {f1:.3f}; CPU: {clustered - start:.0f} s to cluster and "
        f"{time.process_time() - clustered:.0f} s to write; "
        f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB"
    )


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument("--data", type=Path, default=os.environ.get("ZOO_DATA"))
    options.add_argument("--model", default="face-sface")
    options.add_argument("--part", choices=("test", "validation", "scale"), default="test")
    arguments = options.parse_args()
    loaded = zoo.load(arguments.model)
    part = arguments.part
    print(scale(loaded) if part == "scale" else accuracy(loaded, lfw_photos(arguments.data, part)))
