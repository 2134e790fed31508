"""What the age models share."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import tensorflow as tf

from zoo.data.examples import Example
from zoo.errors import InputError, ModelError
from zoo.inference.batching import Feed, Row
from zoo.inference.signature import Signature
from zoo.learning.supervised import Supervised
from zoo.model import StrPath
from zoo.store.manifest import Figure, Identity
from zoo.tasks.age import data as age_data
from zoo.tasks.age import evaluate as scoring
from zoo.tasks.age import pipeline
from zoo.tasks.age.labels.groups import GROUPS
from zoo.tasks.age.results import AgeResult, Face
from zoo.vision.faces import Framing, subject_faces
from zoo.vision.files import decode_pixels
from zoo.vision.model import ImageModel, portrait
from zoo.vision.video import Camera, is_video_file

if TYPE_CHECKING:
    from zoo.tasks.age.video.watch import Watch

Results = Sequence[AgeResult | None]


class AgeModel(ImageModel[AgeResult], Supervised[AgeResult]):
    """Age and age group of each face in a photo, from a network that gives one logit for each year."""

    merit_name = "accuracy"
    duplicate_likeness = 0.85
    detector = "mtcnn"

    def configure(self, **options: Any) -> None:
        if (detector := str(options.pop("detector", "mtcnn")).lower()) not in ("mtcnn", "haar"):
            raise ModelError(f"The detector is mtcnn or haar; got {detector!r}.")
        self.detector, self._runners = detector, {}
        super().configure(**options)

    def read(self, source: Any) -> Feed:
        if is_video_file(source):
            raise InputError("the file is a video; `model.watch` follows one")
        return super().read(source)

    def signatures(self) -> dict[str, Signature]:
        (signature,) = super().signatures().values()
        if self.detector == "haar":
            inputs = {**self.inputs, "found": tf.TensorSpec([None, None, 4])}
            signature = replace(signature, inputs=inputs, read=self._read_with_haar)
        return {signature.name: signature}

    def _read_with_haar(self, source: Any) -> Feed:
        from zoo.vision.haar import haar_boxes

        feed = self.read(source)
        return {**feed, "found": haar_boxes(decode_pixels(feed["image_bytes"]))}

    def require_servable(self) -> None:
        if self.detector == "haar":
            raise ModelError(
                "The Haar cascade runs in Python, so it cannot be exported or served. Leave it out."
            )

    def finetune(self, data: StrPath, **options: Any) -> Self:
        if self.detector == "haar":
            raise ModelError("Fine-tuning uses the served detector. Load the model without the Haar cascade.")
        return super().finetune(data, **options)

    def watch(self, source: "StrPath | Camera", **options: Any) -> "Watch":
        """Follow the faces of a video file or a `Camera`. See docs/video.md."""
        from zoo.tasks.age.video.watch import Options, Watch

        return Watch(
            self, source, Options(**{key: value for key, value in options.items() if value is not None})
        )

    @property
    def framing(self) -> Framing:
        """How its faces are cut out."""
        return Framing(pipeline.TEMPLATE, pipeline.SIDE)

    def years(self, crops: tf.Tensor) -> tf.Tensor:
        """For each crop, a distribution over the years."""
        return pipeline.year_probabilities(self.network, crops)

    def graph(self, **inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        return pipeline.estimate_ages(self.years, self.framing, **inputs)

    def training_graph(self, **inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        return subject_faces(inputs["image_bytes"], self.framing)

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
        from zoo.tasks.age.plots import draw_faces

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
        from zoo.tasks.age.plots import draw_groups

        draw_groups(examples, results, file := folder / "confusion.png")
        return [file]
