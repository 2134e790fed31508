"""`age-fast`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
import tensorflow as tf

from zoo.age import data as age_data
from zoo.age import networks, pipeline, scoring
from zoo.age.groups import GROUPS
from zoo.age.results import AgeResult, Face
from zoo.batching import Row
from zoo.examples import Example
from zoo.learning.supervised import Supervised
from zoo.manifest import Figure, Identity
from zoo.vision.checkpoints import RESNET18
from zoo.vision.faces import subject_faces
from zoo.vision.model import ImageModel, portrait

if TYPE_CHECKING:
    from zoo.learning.job import Job, Lesson

Results = Sequence[AgeResult | None]


class AgeFast(ImageModel[AgeResult], Supervised[AgeResult]):
    """Age and age group of each face in a photo, from one small network."""

    merit_name = "accuracy"
    duplicate_likeness = 0.85

    @classmethod
    def build_network(cls) -> keras.Model:
        return networks.fast_network()

    def graph(self, **inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        return pipeline.estimate_ages(self.network, **inputs)

    def training_graph(self, **inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        return subject_faces(inputs["image_bytes"], pipeline.FRAMING)

    def result(self, row: Row, source: str, model: Identity) -> AgeResult:
        faces = [
            Face(
                box=tuple(round(float(edge), 1) for edge in row["boxes"][i]),
                age=round(float(row["ages"][i]), 2),
                group=row["groups"][i].decode(),
                probabilities={
                    g: round(float(p), 6) for g, p in zip(GROUPS, row["probabilities"][i], strict=True)
                },
            )
            for i in range(row["num_faces"])
        ]
        dominant = int(row["dominant_face"])
        return AgeResult(source, model, faces, dominant if dominant >= 0 else None)

    def sample(self) -> tuple[str, Path]:
        return portrait()

    def plot(self, source: Any, result: AgeResult, file: Path) -> None:
        from zoo.age.plots import draw_faces

        draw_faces(source, result, file)

    def find_examples(self, data: Path) -> Iterable[Example]:
        return age_data.find_examples(data)

    def judged(self, result: AgeResult) -> bool:
        return result.dominant_face is not None

    def strata(self, examples: Sequence[Example]) -> np.ndarray:
        return scoring.labelled_groups(examples)

    def figures(self, examples: Sequence[Example], results: Results) -> list[Figure]:
        return scoring.age_figures(examples, results)

    def merit(self, examples: Sequence[Example], results: Results) -> np.ndarray:
        return (scoring.labelled_groups(examples) == scoring.answered(results)[0]).astype(float)

    def draw_report(self, examples: Sequence[Example], results: Results, folder: Path) -> list[Path]:
        from zoo.age.plots import draw_groups

        draw_groups(examples, results, file := folder / "confusion.png")
        return [file]

    def learn(self, job: "Job") -> "Lesson":
        from zoo.age.training import train
        from zoo.learning.job import Lesson

        if job.request.from_scratch:
            self.network = self.build_network()
            RESNET18.load_into(self.network)
        job.freeze(self.network)
        spans = np.array([example.label for example in job.examples])
        schedule = job.schedule(epochs=15, learning_rate=1e-4)
        history = train(self.network, job.prepared["inputs"], spans, job.rows, schedule, job.checkpoint)
        return Lesson(history, terms=[RESNET18.terms] if job.request.from_scratch else None)
