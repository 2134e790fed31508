"""A model that names the people who were enrolled in it."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from zoo.data.examples import Example, Region, fingerprints, name_key, read_examples
from zoo.errors import DataError, ModelError
from zoo.gallery.enrol import TITLE, distinct, misfiled
from zoo.gallery.metric import Cosine
from zoo.gallery.people import people_files
from zoo.gallery.probes import ProbeScores, leave_one_out, probe
from zoo.gallery.store import Gallery
from zoo.inference.results import R
from zoo.metrics.evaluation import Evaluation, LabelledAnswers, report_failures
from zoo.metrics.intervals import share
from zoo.metrics.report import Report
from zoo.model import Model, StrPath
from zoo.ops.batches import in_chunks
from zoo.store.folder import GALLERY, update_folder
from zoo.store.manifest import Figure, Measurement

NO_SCORE = -1e9  # served for a refused row, since JSON has no infinity
_OLD_PROBES = 3000  # earlier templates that are tried again, beside all new ones


@dataclass(frozen=True)
class _Answers:
    """Each example's answer beside its person. They are predicted when they are asked for."""

    model: Model[Any]
    examples: Sequence[Example]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        results = list(self.model.stream([example.source for example in self.examples]))
        return iter(LabelledAnswers(self.examples, results))


class Enrolling(Model[R]):
    """A task gives each input a template. A person is matched by the mean of theirs."""

    item: ClassVar[str]  # what one input is called
    max_people: ClassVar[int]
    has_threshold = True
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

    def threshold_for_gallery(self, probes: ProbeScores) -> float:
        """The threshold that a gallery's held-out scores call for."""
        return probes.threshold(self.manifest.settings["usual_threshold"])

    def calibrate_gallery(self, probes: ProbeScores) -> str:
        """Set the threshold for strangers from the new gallery's probes, and say how."""
        self.revise(threshold=self.threshold_for_gallery(probes))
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
        return tf.Variable(
            self.metric.person_keys(self.gallery.templates, self.gallery.people), trainable=False
        )

    def networks(self) -> list[keras.Model]:
        if self.people and not self.is_calibrated:
            raise ModelError(
                f"The weights of {self.name} were changed, so its people's templates no longer fit. Change "
                "and calibrate the model that it was made from, then enroll them again."
            )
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
        """Add people, or remove them. Nothing is retrained.

        Args:
            data: A folder with a sub-folder a person, or a table of path and person.
            remove: The names of people to delete.

        Returns:
            A new model, whose `predict` names them. This one is unchanged.

        Example:
            >>> zoo.load("face-embed").enroll("people/").save("staff")
        """
        self.require_calibrated("enroll people")
        self.store_weights()
        examples = [] if data is None else read_examples(data, self.find_people)
        return self.enroll_examples(examples, [remove] if isinstance(remove, str) else remove)

    def gather(self, examples: Sequence[Example], old: Gallery) -> tuple[Gallery, list[Path | Region]]:
        """`old` and the usable new examples as one gallery, and the new ones' files, which come last."""
        examples, prints = distinct(examples, old)
        if not examples:
            return old, []
        templates, usable = self.templates([example.source for example in examples])
        new = Gallery([str(example.person) for example in examples], templates, prints)
        gallery = old.joined(new.take(rows := np.flatnonzero(usable)))
        present = set(map(name_key, gallery.names))
        report_failures(
            [f"{name} has no usable {self.item}." for name in new.names if name_key(name) not in present]
        )
        return gallery, [examples[row].source for row in rows.tolist()]

    def scores_among(self, examples: Sequence[Example]) -> ProbeScores:
        """Each usable file against a gallery of the others."""
        gallery, files = self.gather(examples, self.gallery)
        return self.held_out_scores(gallery, np.arange(len(files)))

    def enroll_examples(self, examples: Sequence[Example], remove: Collection[str]) -> Self:
        """A new model: this one with the people in `remove` gone, then the examples added."""
        return self.with_gallery(*self.gather(examples, self.gallery.without(remove)))

    def with_gallery(self, gallery: Gallery, files: Sequence[Path | Region] = ()) -> Self:
        """A new model that holds this gallery, whose last templates are new, and come from `files`."""
        if len(gallery.names) > self.max_people:
            raise DataError(
                f"{self.name} holds up to {self.max_people:,} people; got {len(gallery.names):,}."
            )
        kept = {name: content for name, content in self.files.items() if not name.startswith(GALLERY)}
        model = self.copy()
        model.files = kept | gallery.pack()
        model.stored = self.stored
        notes = [f"Enrolled: {len(gallery.names):,} people, from {len(gallery.owners):,} {model.item}s."]
        measurements = [part for part in self.manifest.measurements if part.title != TITLE]
        if gallery.names:
            old = len(gallery.owners) - len(files)
            rows = np.r_[0 : old : max(old // _OLD_PROBES, 1), old : old + len(files)]
            probes = model.held_out_scores(gallery, rows)
            notes.append(model.calibrate_gallery(probes))
            model.flags = misfiled(gallery, probes, model.stranger_threshold, files)
            if figures := probes.figures(model.stranger_threshold):
                method = (
                    f"Each {model.item} against the rest. As a stranger, it is tried with its person left "
                    f"out. {model.item.capitalize()}s taken on one day flatter these figures."
                )
                measurements.insert(0, Measurement(title=TITLE, method=method, figures=figures))
            if not any(figure.name == "rank-1" for figure in figures):
                notes.append(
                    f"Recognition was not measured: that takes two people, and two {model.item}s of one."
                )
        model.store_weights()
        enrolled = bool(self.manifest.enrolment)
        model.revise(
            name=self.name if enrolled else f"{self.name}-enrolled",
            personal=True,
            enrolment=notes,
            measurements=measurements,
        )
        return model

    def update(self, folder: StrPath) -> None:
        """Write this gallery over the folder that it was loaded from. A removed person's data is deleted."""
        self.refresh()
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
        templates, usable = self.templates([example.source for example in examples])
        places = {name_key(name): place for place, name in enumerate(self.people)}
        people = np.array([places.get(name_key(str(example.person)), -1) for example in examples])
        answers = {name: value.numpy() for name, value in self.identify(tf.constant(templates)).items()}
        known, passed = people >= 0, answers["identity"] != b""
        right = usable & (answers["nearest"] == np.array([name.encode() for name in self.people])[people])
        who = np.array([name_key(str(example.person)) for example in examples])
        figures = share("rank-1", right[known], groups=who[known])
        figures += share("known people named", (right & passed)[known], groups=who[known])
        figures += share("strangers rejected", (usable & ~passed)[~known], groups=who[~known])
        probes = probe(self.gallery, self.metric, templates[usable], people[usable])
        return figures, {"own person": probes.own, "anyone else": probes.other}, int((~usable).sum())

    def among_themselves(
        self, examples: Sequence[Example]
    ) -> tuple[list[Figure], dict[str, np.ndarray], int]:
        """Figures, scores to plot and the number refused, with each file tried against the others."""
        probes = self.scores_among(examples)
        refused = len(set(fingerprints(examples)[:, 0])) - len(probes.people)
        people = np.r_[probes.people[probes.known], -1 - np.arange(refused)]
        figures = share("rank-1", np.r_[probes.right[probes.known], np.zeros(refused)], groups=people)
        figures += probes.open_set()
        return figures, {"own person": probes.own, "anyone else": probes.other}, refused

    def evaluate(self, data: StrPath, report: StrPath | None = None) -> Evaluation:
        """With people enrolled, how the files are named; anyone not enrolled is a stranger."""
        self.refresh()
        examples, wanted = read_examples(data, self.find_people), Report.at(report)
        figures, scores, refused = (self.against_gallery if self.people else self.among_themselves)(examples)
        seen = self.has_seen(examples) | np.isin(fingerprints(examples)[:, 0], self.gallery.prints)
        counts = len(examples), refused, int(seen.sum())
        evaluation = Evaluation(self.manifest.identity, *counts, figures, _Answers(self, examples))

        def draw(folder: Path) -> list[Path]:
            from zoo.metrics.plots import draw_scores

            draw_scores(scores, self.stranger_threshold if self.people else None, folder / "scores.png")
            return [folder / "scores.png"]

        if wanted:
            wanted.write(evaluation, draw)
        return evaluation
