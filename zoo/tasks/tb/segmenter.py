"""`lung-segmenter`."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
import tensorflow as tf

from zoo.data.examples import Example
from zoo.inference.batching import Row
from zoo.metrics.intervals import bootstrap, share, slices
from zoo.store.manifest import Figure, Identity
from zoo.tasks.tb.architecture import OVERVIEW, unet
from zoo.tasks.tb.base import FilmModel
from zoo.tasks.tb.data import masked_films
from zoo.tasks.tb.films.masks import dice
from zoo.tasks.tb.films.views import Film
from zoo.tasks.tb.pipeline import Outputs, map_films, overview, place, to_bytes
from zoo.tasks.tb.results import LungResult
from zoo.vision.checkpoints import RESNET18

if TYPE_CHECKING:
    from zoo.learning.job import Job, TrainingResult

Results = Sequence[LungResult | None]


def overviews(image_bytes: tf.Tensor, status: Callable[[Film], tf.Tensor]) -> Outputs:
    """What the U-Net sees of each film, and where that lies in the image."""

    def row(film: Film) -> Outputs:
        return {
            "status": status(film),
            "inputs": to_bytes(overview(film)),
            "frame": film.frame,
            "size": film.size,
        }

    blank = {
        "inputs": tf.zeros([OVERVIEW, OVERVIEW, 1], tf.uint8),
        "frame": tf.zeros([4], tf.int32),
        "size": tf.zeros([2], tf.int32),
    }
    return map_films(image_bytes, row, blank)


def _span(filled: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    flags = tf.cast(filled > 0, tf.int32)
    return tf.argmax(flags, 0, tf.int32), tf.size(flags) - tf.argmax(flags[::-1], 0, tf.int32)


class LungSegmenter(FilmModel[LungResult]):
    """The lungs of a chest film, as a mask of the image's size."""

    merit_name = "Dice"

    @classmethod
    def build_network(cls) -> keras.Model:
        return unet()

    def segmenter(self) -> keras.Model:
        return self.network

    def graph(self, **inputs: tf.Tensor) -> Outputs:
        def row(film: Film) -> Outputs:
            status, lungs = self.finder(film)
            mask = tf.cast(place(lungs, film) > 0.5, tf.uint8)
            (y0, y1), (x0, x1) = (_span(tf.reduce_max(mask, axes)) for axes in ([1, 2], [0, 2]))
            return {
                "status": status,
                "mask_bytes": tf.io.encode_png(mask * 255, compression=3),
                "box": tf.stack([x0, y0, x1, y1]),
                "lung_fraction": tf.cast(
                    tf.math.count_nonzero(mask, dtype=tf.int32) / tf.size(mask), tf.float32
                ),
            }

        blank = {"mask_bytes": tf.constant(b""), "box": tf.fill([4], -1), "lung_fraction": tf.constant(-1.0)}
        return map_films(inputs["image_bytes"], row, blank)

    def training_graph(self, **inputs: tf.Tensor) -> Outputs:
        return overviews(inputs["image_bytes"], lambda film: self.finder(film)[0])

    def result(self, row: Row, source: str, model: Identity) -> LungResult:
        fraction = round(float(row["lung_fraction"]), 5)
        return LungResult(source, model, tuple(map(int, row["box"])), fraction, row["mask_bytes"])

    def output_ending(self, source: str) -> str:
        return ".mask.png"

    def write(self, source: Any, result: LungResult, file: Path) -> None:
        file.write_bytes(result.mask_png)

    def plot(self, source: Any, result: LungResult, file: Path) -> None:
        from zoo.tasks.tb.plots import draw_film

        draw_film(source, result.mask, None, "lung outline", file)

    def find_examples(self, data: Path) -> Iterable[Example]:
        return masked_films(data)

    def merit(self, examples: Sequence[Example], results: Results) -> np.ndarray:
        return dice(examples, results)

    def figures(self, examples: Sequence[Example], results: Results) -> list[Figure]:
        scores = dice(examples, results)
        figures = bootstrap("Dice", np.mean, scores, unit="")
        figures += share("refused", np.array([result is None for result in results]))
        for part, rows in slices([example.attributes for example in examples]):
            figures += bootstrap("Dice", np.mean, scores[rows], unit="", part=part)
        return figures

    def draw_report(self, examples: Sequence[Example], results: Results, folder: Path) -> list[Path]:
        from zoo.tasks.tb.plots import draw_dice

        draw_dice(dice(examples, results), file := folder / "dice.png")
        return [file]

    def learn(self, job: "Job") -> "TrainingResult":
        from zoo.learning.job import TrainingResult
        from zoo.tasks.tb.fitting.network import overview_masks, train_segmenter

        notes = []
        if job.request.from_scratch:
            self.network = self.build_network()
            RESNET18.load_into(self.network)
            notes = ["The film check is still the parent's, so its terms still apply."]
        job.freeze(self.network)
        masks = overview_masks(
            job.prepared, [example.label for example in job.examples], np.concatenate(job.rows)
        )
        schedule = job.schedule(epochs=20, learning_rate=2e-4, batch_size=8)
        history = train_segmenter(
            self.network, job.prepared["inputs"], masks, job.rows, schedule, job.checkpoint
        )
        return TrainingResult(history, notes)
