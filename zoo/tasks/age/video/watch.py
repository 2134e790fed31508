"""Ages through a video: tracks, alerts and counts."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import keras
import tensorflow as tf

from zoo.errors import ModelError
from zoo.model import StrPath
from zoo.store.manifest import Manifest
from zoo.tasks.age.labels.groups import OLDEST, Groups
from zoo.tasks.age.pipeline import Settings, are_faces, judge_crops
from zoo.tasks.age.video.pooling import UNKNOWN, AgedPerson
from zoo.tasks.age.video.results import Alert, Counts, TrackedFace
from zoo.vision.captions import Caption
from zoo.vision.faces import Framing
from zoo.vision.video import Camera
from zoo.vision.watching import Box, Watching, WatchOptions

MIN_LOOKS = 3  # before an alert
MIN_WIDTH = 24  # pixels; a narrower face is not judged


class AgeEstimator(Protocol):
    """What watching needs of an age model."""

    manifest: Manifest
    mirror: bool

    @property
    def groups(self) -> Groups: ...

    @property
    def settings(self) -> Settings: ...

    @property
    def face_check(self) -> keras.Model | None: ...

    @property
    def framing(self) -> Framing: ...

    def networks(self) -> list[keras.Model]: ...

    def years(self, crops: tf.Tensor, mirror: bool = True) -> tf.Tensor: ...


@dataclass(frozen=True)
class Options(WatchOptions):
    """The keywords of an age model's `watch`. See docs/video.md."""

    child_age: int = 10
    older_age: int = 55

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.child_age < self.older_age <= OLDEST:
            raise ModelError(
                f"The child's age must be below the older person's, within 0 to {OLDEST}; got "
                f"{self.child_age} and {self.older_age}."
            )


class Watch(Watching[AgedPerson]):
    """Gives each track an age, with an `Alert` for a child or an older person, and `Counts` by group."""

    def __init__(self, model: AgeEstimator, source: StrPath | Camera, options: Options) -> None:
        model.networks()
        settings = model.settings

        def judge(crops: tf.Tensor) -> tf.Tensor:
            years = judge_crops(partial(model.years, mirror=False), crops)
            if model.face_check is None:
                return years
            return tf.where(are_faces(model.face_check, crops)[:, None], years, float("nan"))

        super().__init__(source, options, model.manifest.identity, model.framing, judge, settings.detector)
        self.min_width, self.alternates, self._groups = MIN_WIDTH, model.mirror, model.groups
        self._years = {
            "child": slice(int(options.child_age) + 1),
            "older_person": slice(int(options.older_age), None),
        }
        self._least = {"child": settings.child_chance, "older_person": settings.older_chance}
        self._gone: Counter[str] = Counter()

    def meet(self, number: int) -> AgedPerson:
        return AgedPerson(number, self._groups)

    def face(self, person: AgedPerson, box: Box) -> TrackedFace:
        probabilities = person.probabilities and dict(person.probabilities)
        return TrackedFace(person.track, box, person.age, person.group, probabilities)

    def caption(self, face: TrackedFace) -> Caption:
        said = face.group if face.age is None else f"{face.age:.0f} ({face.group})"
        return Caption(face.box, f"#{face.track} {said}", self._groups.colour(face.group))

    def chances(self, person: AgedPerson) -> dict[str, float]:
        """The pooled probability of each alert, once there have been enough looks."""
        enough = person.looks >= MIN_LOOKS
        return {event: float(person.years[years].sum()) for event, years in self._years.items() if enough}

    def events(self, person: AgedPerson, box: Box) -> Iterator[Alert]:
        for event, chance in self.chances(person).items():
            if chance >= self._least[event] and person.age is not None and not person.announced:
                person.announced = True
                yield Alert(
                    *self.about,
                    event,
                    self.time,
                    person.track,
                    box,
                    person.age,
                    person.group,
                    round(chance, 4),
                )

    def part(self, person: AgedPerson) -> None:
        self._gone[person.group] += 1

    def counts(self, final: bool = False) -> Counts:
        """The tracks so far, by group."""
        counts = self._gone + Counter(person.group for person in self.present())
        return Counts(
            *self.about, self.time, final, {group: counts[group] for group in (*self._groups.names, UNKNOWN)}
        )
