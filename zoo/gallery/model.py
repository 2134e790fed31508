"""A model that names the people who were enrolled in it."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from zoo.data.examples import Example, fingerprints, read_examples
from zoo.errors import ModelError
from zoo.gallery.enrol import enroll, gather
from zoo.gallery.metric import Cosine
from zoo.gallery.people import people_files
from zoo.gallery.probes import ProbeScores, leave_one_out, probe
from zoo.gallery.store import Gallery, person_key
from zoo.metrics.evaluation import Evaluation, report_folder
from zoo.metrics.intervals import share
from zoo.model import Model, R, StrPath
from zoo.ops.batches import in_chunks
from zoo.store.folder import update_folder
from zoo.store.manifest import Figure

NO_SCORE = -1e9  # served for a refused row, since JSON has no infinity


class Enrolling(Model[R]):
    """A task gives each input a template. A person is matched by the mean of theirs."""

    item: ClassVar[str]  # what one input is called
    max_people: ClassVar[int]
    metric: Cosine = Cosine()

    flags: Sequence[str] = ()  # from `enroll`: the files that look misfiled

    @abstractmethod
    def template_graph(self, **inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        """A `status` and a `template` for each row."""

    def find_people(self, data: Path) -> Iterable[Example]:
        """The files in a folder or a table, each with its person."""
        return people_files(data, self.takes)

    def held_out_scores(self, gallery: Gallery, rows: np.ndarray) -> ProbeScores:
        """How these rows of a gallery are recognised when they are held out."""
        return leave_one_out(gallery, self.metric, rows)

    def calibrate_gallery(self, trial: ProbeScores) -> str:
        """Set the threshold for strangers from the new gallery's trial, and say how."""
        self.revise(threshold=trial.threshold(self.manifest.settings["usual_threshold"]))
        return (
            f"A score under {self.stranger_threshold:.4f} is a stranger's. That threshold was set on the "
            f"enrolled {self.item}s, so the figures at it are a little hopeful."
        )

    def choose(self, templates: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
        """Which person each probe is nearest to."""
        return tf.argmax(scores, 1, tf.int32)

    @property
    def stranger_threshold(self) -> float:
        """The least score at which a probe is named."""
        return self.manifest.threshold or 0.0

    @cached_property
    def gallery(self) -> Gallery:
        """The enrolled templates."""
        return Gallery.unpack(self.files)

    @property
    def people(self) -> list[str]:
        """The enrolled people's names."""
        return self.gallery.names

    @cached_property
    def _keys(self) -> tf.Variable:
        return tf.Variable(self.metric.keys(self.gallery.means), trainable=False)

    def networks(self) -> list[keras.Model]:
        return [*super().networks(), *([self._keys] if self.people else [])]

    def identify(self, templates: tf.Tensor) -> dict[str, tf.Tensor]:
        """For each template its `nearest` person, that `score`, and the `identity`: "" for a stranger."""

        def search(probes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            scores = self.metric.search(probes, self._keys)
            best = self.choose(probes, scores)
            return best, tf.gather(scores, best, batch_dims=1)

        best, score = in_chunks(search, templates, 64, (tf.zeros([0], tf.int32), tf.zeros([0])))
        nearest = tf.gather(self.people, best)
        return {
            "identity": tf.where(score >= self.stranger_threshold, nearest, ""),
            "nearest": nearest,
            "score": score,
        }

    def identify_rows(self, status: tf.Tensor, templates: tf.Tensor) -> dict[str, tf.Tensor]:
        """`identify`, with no name or score for a refused row. With no one enrolled, nothing."""
        found = self.identify(templates) if self.people else {}
        return {
            key: tf.where(status == "ok", found[key], NO_SCORE if key == "score" else "") for key in found
        }

    def templates(self, sources: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        """Each source's template, and whether it has one."""
        return self.collect(sources, self.template_graph, "template")

    def enroll(self, data: StrPath | None = None, remove: Collection[str] | str = ()) -> Self:
        """A new model that names the people in `data` too, and no longer those in `remove`."""
        self.store_weights()
        examples = [] if data is None else read_examples(data, self.find_people)
        return enroll(self, examples, [remove] if isinstance(remove, str) else remove)

    def update(self, folder: StrPath) -> None:
        """Write this gallery over the folder that it was loaded from. A removed person's data is deleted."""
        update_folder(Path(folder), self.stored, self.manifest, self.files)
        self.stored = self.manifest.identity

    def require_no_gallery(self) -> None:
        """Raise if people are enrolled: their templates would not fit new weights."""
        if self.people:
            raise ModelError(
                f"{self.name} has enrolled people, whose templates would not fit new weights. Fine-tune the "
                "model that it was made from, then enroll them again."
            )

    def against_gallery(self, examples: Sequence[Example]) -> tuple[list[Figure], dict[str, np.ndarray], int]:
        """Figures, scores to plot and the number refused, with each file tried against the gallery."""
        templates, usable = self.templates([example.path for example in examples])
        places = {person_key(name): place for place, name in enumerate(self.people)}
        people = np.array([places.get(person_key(str(example.person)), -1) for example in examples])
        answers = {name: value.numpy() for name, value in self.identify(tf.constant(templates)).items()}
        known, passed = people >= 0, answers["identity"] != b""
        right = usable & (answers["nearest"] == np.array([name.encode() for name in self.people])[people])
        figures = share("rank-1", right[known]) + share("known people named", (right & passed)[known])
        figures += share("strangers rejected", (usable & ~passed)[~known])
        trial = probe(self.gallery, self.metric, templates[usable], people[usable])
        return figures, {"own person": trial.own, "anyone else": trial.other}, int((~usable).sum())

    def among_themselves(
        self, examples: Sequence[Example]
    ) -> tuple[list[Figure], dict[str, np.ndarray], int]:
        """Figures, scores to plot and the number refused, with each file tried against the others."""
        gallery, files = gather(self, examples, self.gallery)
        trial = self.held_out_scores(gallery, np.arange(len(files)))
        refused = len(set(fingerprints(examples)[:, 0])) - len(files)
        figures = share("rank-1", np.r_[trial.right[trial.known], np.zeros(refused)]) + trial.open_set()
        return figures, {"own person": trial.own, "anyone else": trial.other}, refused

    def evaluate(self, data: StrPath, report: StrPath | None = None) -> Evaluation:
        """With people enrolled, how the files are named; anyone not enrolled is a stranger."""
        examples, folder = read_examples(data, self.find_people), report_folder(report)
        figures, scores, refused = (self.against_gallery if self.people else self.among_themselves)(examples)
        seen = self.has_seen(examples) | np.isin(fingerprints(examples)[:, 0], self.gallery.prints)
        evaluation = Evaluation(self.manifest.identity, len(examples), refused, int(seen.sum()), figures)
        if folder:
            from zoo.metrics.plots import draw_scores

            draw_scores(scores, self.stranger_threshold if self.people else None, folder / "scores.png")
            evaluation.write(folder, [folder / "scores.png"])
        return evaluation
