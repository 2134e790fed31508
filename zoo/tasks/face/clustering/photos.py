"""From unlabelled photos to clusters of faces."""

import math
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
import tensorflow as tf

from zoo.errors import ModelError
from zoo.gallery.metric import person_means
from zoo.inference.batching import Row
from zoo.inference.results import Failure
from zoo.model import label_of
from zoo.ops.batches import pad_rows
from zoo.progress import track
from zoo.tasks.face.clustering.linkage import average_linkage
from zoo.tasks.face.clustering.results import THUMBNAIL, ClusteredFace, ClusteredPhoto, Clustering, Member
from zoo.tasks.face.verification.embedder import Embedder
from zoo.tasks.face.verification.rates import Tail
from zoo.vision.faces import find_faces

MATCHES_A_FACE = 2.0  # strangers that are expected above the default threshold, for each face
LOWEST_RATE, HIGHEST_RATE = 1e-4, 1e-2  # of false accepts; a lower one splits too many people


def default_threshold(impostors: Tail, faces: int) -> float:
    """The more faces there are, the more strangers look alike by chance, and the higher the threshold."""
    return impostors.threshold(float(np.clip(MATCHES_A_FACE / max(faces, 1), LOWEST_RATE, HIGHEST_RATE)))


def _face_rows(model: Embedder, sources: list[Any]) -> Iterator[Row | str]:
    """For each photo, its faces' boxes, crops and two sides of the score, or why it cannot be read."""

    def graph(image_bytes: tf.Tensor) -> dict[str, tf.Tensor]:
        faces = find_faces(image_bytes, model.framing)
        codes = model.embed(faces.crops)
        sides = {"queries": model.metric.queries(codes), "keys": model.metric.keys(codes)}
        each = {"boxes": faces.boxes, "crops": faces.crops, **sides}
        padded = {name: pad_rows(values, faces.counts) for name, values in each.items()}
        return {"status": faces.status, "count": faces.counts, **padded}

    return track(model.rows(sources, model.runner(graph)), "Finding faces", len(sources))


def _thumbnail(crop: np.ndarray) -> bytes:
    small = cv2.resize(crop, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", small[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def cluster_photos(model: Embedder, inputs: Any, threshold: float | None = None) -> Clustering:
    """Group the faces in photos by person. A photo that cannot be read does not stop the rest.

    Args:
        model: A face embedder. People who are enrolled in it play no part.
        inputs: Paths, folders, bytes or arrays, as for `predict`.
        threshold: The mean score above which two clusters join. By default it follows the number of faces.

    Example:
        ```python
        clustering = zoo.load("face-sface").cluster("photos/")
        print([len(members) for members in clustering.clusters])
        clustering.write("groups")
        ```
    """
    if threshold is not None and not math.isfinite(threshold):
        raise ModelError(f"The threshold is a score, such as 0.4; got {threshold}.")
    sources, identity = model.expand(inputs), model.manifest.identity
    photos: list[ClusteredPhoto | Failure] = []
    members, homes, queries, keys = [], [], [], []
    for place, row in enumerate(_face_rows(model, sources)):
        label = label_of(sources[place], f"input {place}")
        if isinstance(row, str):
            photos.append(Failure(label, identity, f"{label}: {row}."))
            continue
        photos.append(photo := ClusteredPhoto(label, identity, []))
        for i in range(row["count"]):
            box = tuple(round(float(edge), 1) for edge in row["boxes"][i])
            members.append(Member(label, box, _thumbnail(row["crops"][i])))
            homes.append(photo)
            queries.append(row["queries"][i].copy())  # a view would keep its whole batch
            keys.append(row["keys"][i].copy())

    if threshold is None:
        threshold = default_threshold(model.settings.impostors, len(members))
    if not members:
        return Clustering(photos, [], threshold)
    sides = np.stack(queries), np.stack(keys)
    labels = average_linkage(*sides, threshold)
    for photo, member, number in zip(homes, members, labels.tolist(), strict=True):
        photo.faces.append(ClusteredFace(member.box, number + 1))
    typical = np.einsum("ij,ij->i", sides[0], person_means(sides[1], labels)[labels])
    clusters: list[list[Member]] = [[] for _ in range(labels.max() + 1)]
    for face in np.argsort(-typical, kind="stable"):
        clusters[labels[face]].append(members[face])
    return Clustering(photos, clusters, threshold)
