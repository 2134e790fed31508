"""Ages through a video: tracks, alerts and counts."""

import itertools
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
import tensorflow as tf

from zoo.errors import InputError, ModelError
from zoo.inference.results import Result
from zoo.model import StrPath
from zoo.tasks.age.labels.groups import GROUPS, OLDEST
from zoo.tasks.age.pipeline import judge_crops
from zoo.tasks.age.video.pooling import MIN_WIDTH, UNKNOWN, Person, face_quality
from zoo.tasks.age.video.recording import CODECS, recording, store_crop
from zoo.tasks.age.video.results import Alert, Counts, FrameResult, TrackedFace
from zoo.vision.align import align_faces
from zoo.vision.detect import find_landmarks
from zoo.vision.haar import haar_boxes
from zoo.vision.tracking import BOXES, FRAME, SEARCH_PIXELS, Track, Tracker
from zoo.vision.video import Camera, Frame, Video

if TYPE_CHECKING:
    from zoo.tasks.age.model import AgeModel

CONFIDENT = 0.8  # the pooled probability that raises an alert
MIN_LOOKS = 3  # before an alert


@dataclass(frozen=True)
class Options:
    """The keywords of `watch`. See docs/video.md."""

    child_age: int = 10
    older_age: int = 55
    interval: float = 60.0
    region: Sequence[float] | None = None
    out: StrPath | None = None
    crops: StrPath | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.child_age < self.older_age <= OLDEST:
            raise ModelError(
                f"The child's age must be below the older person's, within 0 to {OLDEST}; got "
                f"{self.child_age} and {self.older_age}."
            )
        if not self.interval > 0:
            raise ModelError(f"The interval is a number of seconds above 0; got {self.interval}.")
        if (r := self.region) is not None and not (len(r) == 4 and 0 <= r[0] < r[2] and 0 <= r[1] < r[3]):
            raise ModelError(f"A region is x0,y0,x1,y1: its top left corner, then its bottom right; got {r}.")
        if self.out is not None and Path(self.out).suffix.lower() not in CODECS:
            raise ModelError(f"An annotated video's name ends in one of {', '.join(CODECS)}; got {self.out}.")

    def region_in(self, pixels: np.ndarray) -> np.ndarray:
        """The region in a frame's pixels."""
        height, width = pixels.shape[:2]
        region = np.array((0, 0, 1, 1) if self.region is None else self.region, float)
        region = region * (width, height, width, height) if region.max() <= 1 else region
        if region[0] >= width or region[1] >= height:
            raise InputError(f"the region lies outside the frame, which is {width} by {height} pixels")
        return region.clip(max=(width, height, width, height))


class Watch:
    """Iterate once for a `FrameResult` a frame, with `Alert` and `Counts` between.

    The final counts come last, also after `stop` and before the InputError of a damaged video.
    """

    def __init__(self, model: "AgeModel", source: StrPath | Camera, options: Options) -> None:
        self._label = str(source) if isinstance(source, Camera) else os.fspath(source)
        if (
            options.out
            and os.path.exists(options.out)
            and os.path.realpath(options.out) == os.path.realpath(self._label)
        ):
            raise ModelError(f"{options.out} is the video itself. Name another file for the annotated copy.")
        self._model, self._options, self._video = model, options, Video(source)
        self._about = self._label, model.manifest.identity
        self._people: dict[Track, Person] = {}
        self._gone: Counter[str] = Counter()
        self._numbers, self._time = itertools.count(1), 0.0
        model.networks()
        self._judge = tf.function(self._judging_graph, [FRAME, BOXES], autograph=False)

    def stop(self) -> None:
        """End at the next frame. A signal handler or another thread may call this."""
        self._video.stop()

    def counts(self, final: bool = False) -> Counts:
        """The tracks so far, by group. One that went before it was confirmed is not counted."""
        here = Counter(p.group for t, p in self._people.items() if t.confirmed or t.time == self._time)
        counts = {group: self._gone[group] + here[group] for group in (*GROUPS, UNKNOWN)}
        return Counts(*self._about, self._time, final, counts)

    def _judging_graph(self, frame: tf.Tensor, boxes: tf.Tensor) -> tuple[tf.Tensor, ...]:
        landmarks = find_landmarks(frame, boxes)
        crops = align_faces(frame, landmarks, *self._model.framing[:2])
        return judge_crops(self._model.years, crops), crops, landmarks

    def _keep_crop(self, person: Person) -> None:
        if self._options.crops and person.best_crop is not None:
            store_crop(Path(self._options.crops), person.track, person.best_crop)

    def _retire(self, track: Track) -> None:
        person = self._people.pop(track)
        if track.confirmed:
            self._gone[person.group] += 1
            self._keep_crop(person)

    def _look(self, pixels: np.ndarray, tracks: list[Track]) -> None:
        due = [t for t in tracks if self._people[t].due <= self._time and t.box[2] - t.box[0] >= MIN_WIDTH]
        looks = self._judge(pixels, np.array([track.box for track in due], np.float32)) if due else [[]] * 3
        for track, years, crop, landmarks in zip(due, *map(np.asarray, looks), strict=True):
            look = (
                years,
                face_quality(crop, track.box, landmarks),
                self._time,
                crop if self._options.crops else None,
            )
            if not self._people[track].add(*look):
                self._retire(track)
                self._people[track] = Person(next(self._numbers))
                self._people[track].add(*look)

    def _face(self, track: Track, pixels: np.ndarray) -> TrackedFace:
        person = self._people[track]
        box = tuple(round(float(edge), 1) for edge in track.box.clip(0, pixels.shape[1::-1] * 2))
        if not person.looks:
            return TrackedFace(person.track, box, None, UNKNOWN, None)
        probabilities = dict(zip(GROUPS, person.probabilities.round(6).tolist(), strict=True))
        return TrackedFace(person.track, box, round(person.age, 2), person.group, probabilities)

    def _alerts(self, person: Person, box: tuple[float, ...]) -> Iterator[Alert]:
        if person.announced or person.looks < MIN_LOOKS:
            return
        child, older = (
            person.years[: int(self._options.child_age) + 1],
            person.years[int(self._options.older_age) :],
        )
        for event, chance in (("child", float(child.sum())), ("older_person", float(older.sum()))):
            if chance >= CONFIDENT:
                person.announced, age = True, round(person.age, 2)
                yield Alert(
                    *self._about, event, self._time, person.track, box, age, person.group, round(chance, 4)
                )

    def _follow(self, frames: Iterator[Frame], stack: ExitStack) -> Iterator[Result]:
        if (first := next(frames, None)) is None:
            return
        options, reported = self._options, 0
        haar = partial(haar_boxes, working_pixels=SEARCH_PIXELS) if self._model.detector == "haar" else None
        tracker = Tracker(options.region_in(first.pixels), haar)
        record = stack.enter_context(recording(Path(options.out), first)) if options.out else None
        for frame in itertools.chain([first], frames):
            self._time, pixels = frame.time, cv2.cvtColor(frame.pixels, cv2.COLOR_BGR2RGB)
            seen, ended = tracker.step(pixels, frame.time)
            for track in ended:
                self._retire(track)
            self._people |= {
                track: Person(next(self._numbers)) for track in seen if track not in self._people
            }
            self._look(pixels, seen)
            faces = [self._face(track, pixels) for track in seen]
            if record:
                record(frame, faces)
            yield FrameResult(*self._about, frame.number, frame.time, faces)
            for track, face in zip(seen, faces, strict=True):
                yield from self._alerts(self._people[track], face.box)
            if (intervals := int(frame.time / options.interval)) > reported:
                reported = intervals
                yield self.counts()

    def __iter__(self) -> Iterator[Result]:
        failure, begun = None, False
        frames: Any = iter(self._video)
        with closing(frames), ExitStack() as stack:
            try:
                for result in self._follow(frames, stack):
                    begun = True
                    yield result
            except InputError as error:
                failure = InputError(f"{self._label}: {error}.")
            except GeneratorExit:
                return  # the caller has seen enough; the annotated video is kept
            for person in self._people.values():
                self._keep_crop(person)
            if begun or not failure:
                yield self.counts(final=True)
        if failure:
            raise failure
