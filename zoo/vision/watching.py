"""What every model that watches a video shares: its options, the loop over frames, and the tracks."""

import itertools
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np
import tensorflow as tf

from zoo.errors import InputError, ModelError
from zoo.inference.results import Result
from zoo.model import StrPath
from zoo.store.manifest import Identity
from zoo.vision.ahead import ahead
from zoo.vision.align import align_faces
from zoo.vision.captions import Caption
from zoo.vision.detect import find_landmarks
from zoo.vision.faces import Framing, landmarks_in, load_detector
from zoo.vision.frame_search import BOXES, FRAME, FrameDetector
from zoo.vision.looks import Look, Person, face_quality
from zoo.vision.recording import CODECS, recording, store_crop
from zoo.vision.tracking import Sighting, Track, Tracker
from zoo.vision.video import Camera, Video

if TYPE_CHECKING:
    from zoo.vision.video_decoder import Frame

CAVEAT = "These count the faces seen, not everyone who passed. Someone who comes back is counted again."
_AHEAD_FRAMES, _AHEAD_BYTES = 24, 100_000_000  # how far the tracker may run ahead

P = TypeVar("P", bound=Person)
Box = tuple[float, ...]


@dataclass(frozen=True)
class FrameResult(Result):
    """The faces of one frame, from left to right. `time` is in seconds."""

    frame: int
    time: float
    faces: list[Any]

    def describe(self) -> str:
        """When, and how many faces."""
        return f"{self.time:.1f} s: {len(self.faces)} face{'s' * (len(self.faces) != 1)}"


@dataclass(frozen=True)
class WatchOptions:
    """The keywords of `watch` that every model takes. See docs/video.md."""

    interval: float = 60.0
    region: Sequence[float] | None = None
    out: StrPath | None = None
    crops: StrPath | None = None

    @classmethod
    def of(cls, model_name: str, keywords: dict[str, Any]) -> Self:
        """From a caller's keywords, in which None means the default."""
        given = {key: value for key, value in keywords.items() if value is not None}
        if unknown := sorted(given.keys() - {field.name for field in fields(cls)}):
            raise ModelError(f"{model_name} has no option {unknown[0]!r} for a video.")
        return cls(**given)

    def __post_init__(self) -> None:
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


class Watching(ABC, Generic[P]):
    """Iterate once for a `FrameResult` a frame, with a task's events and counts between.

    The final counts come last, also after `stop` and before the InputError of a damaged video.

    Args:
        source: A video file or a `Camera`.
        options: The caller's keywords.
        identity: The model's, for its results.
        framing: How the model wants its faces.
        judge: From any number of crops to a vector for each, in TensorFlow ops. NaN says that a crop
            is no face, and that look is dropped.
        detector: One that takes the place of the framing's in the search, such as "haar".
    """

    def __init__(
        self,
        source: StrPath | Camera,
        options: WatchOptions,
        identity: Identity,
        framing: Framing,
        judge: Callable[[tf.Tensor], tf.Tensor],
        detector: str | None = None,
    ) -> None:
        if not isinstance(source, Camera) and "://" in os.fspath(source) and not os.path.isfile(source):
            raise InputError(f"To watch the {Camera(os.fspath(source))}, give it as Camera(URL).")
        self._label = str(source) if isinstance(source, Camera) else os.fspath(source)
        out = options.out
        if out and os.path.exists(out) and os.path.realpath(out) == os.path.realpath(self._label):
            raise ModelError(f"{out} is the video itself. Name another file for the annotated copy.")
        load_detector(framing)

        def look(frame: tf.Tensor, boxes: tf.Tensor, mirrored: tf.Tensor) -> tuple[tf.Tensor, ...]:
            if framing.detector == "mtcnn":  # the tracker has put its boxes right already
                landmarks = find_landmarks(frame, boxes)
            else:
                landmarks = landmarks_in(frame, boxes, framing)
            crops = align_faces(frame, landmarks, framing.template, framing.side)
            views = tf.where(mirrored[:, None, None, None], tf.reverse(crops, [2]), crops)
            return judge(views), crops, landmarks

        self.about, self.time = (self._label, identity), 0.0  # a result's first two fields; the frame's time
        self._options, self._video, self._live = options, Video(source), isinstance(source, Camera)
        self._detector = FrameDetector(detector or framing.detector, framing.min_face)
        self._look_graph = tf.function(look, [FRAME, BOXES, tf.TensorSpec([None], tf.bool)], autograph=False)
        self.min_width = 0.75 * framing.min_face  # a narrower face is not judged; boxes are taller than wide
        self.alternates = False  # whether every second look at a face is at its mirror image
        self._people: dict[Track, P] = {}
        self._confirmed: set[Track] = set()
        self._counted: set[Track] = set()  # those, and the others in view
        self._numbers = itertools.count(1)

    # What a task provides.

    @abstractmethod
    def meet(self, number: int) -> P:
        """The pool of a new track."""

    @abstractmethod
    def face(self, person: P, box: Box) -> Any:
        """What a frame's result says of one face."""

    @abstractmethod
    def caption(self, face: Any) -> Caption:
        """What an annotated video says of that."""

    @abstractmethod
    def events(self, person: P, box: Box) -> Iterable[Result]:
        """What is new about someone in view."""

    @abstractmethod
    def part(self, person: P) -> None:
        """Count someone whose track has ended."""

    @abstractmethod
    def counts(self, final: bool = False) -> Result:
        """The tracks so far: those that have parted, and those `present`."""

    # The loop.

    def stop(self) -> None:
        """End at the next frame. A signal handler or another thread may call this."""
        self._video.stop()

    def present(self) -> list[P]:
        """The tracks that have not ended. One that went before it was confirmed is left out."""
        return [person for track, person in self._people.items() if track in self._counted]

    def _keep_crop(self, person: P) -> None:
        if self._options.crops and person.best_crop is not None:
            store_crop(Path(self._options.crops), person.track, person.best_crop)

    def _retire(self, track: Track) -> None:
        person = self._people.pop(track)
        if track in self._confirmed:
            self.part(person)
            self._keep_crop(person)

    def _look(self, pixels: np.ndarray, seen: list[Sighting]) -> None:
        wide = [sighting for sighting in seen if sighting.box[2] - sighting.box[0] >= self.min_width]
        if not (due := {s.track: s.box for s in wide if self._people[s.track].due <= self.time}):
            return
        mirrored = np.array([self.alternates and self._people[track].looks % 2 == 1 for track in due])
        looks = self._look_graph(pixels, np.array(list(due.values()), np.float32), mirrored)
        for track, values, crop, landmarks in zip(due, *(tensor.numpy() for tensor in looks), strict=True):
            if np.isnan(values[0]):
                continue
            quality = face_quality(crop, due[track], landmarks)
            look = Look(values, quality, self.time, crop if self._options.crops else None)
            if not self._people[track].add(look):
                self._retire(track)
                self._people[track] = self.meet(next(self._numbers))
                self._people[track].add(look)

    def _step(self, frame: "Frame", seen: list[Sighting], ended: list[Track]) -> list[tuple[P, Box]]:
        """Take in a frame and its tracks. Gives who is in view, and where."""
        self.time = frame.time
        for track in ended:
            self._retire(track)
        for track, _, _, jumped in seen:
            if track not in self._people:
                self._people[track] = self.meet(next(self._numbers))
            elif jumped:
                self._people[track].jump()
        self._confirmed = self._confirmed.difference(ended) | {s.track for s in seen if s.confirmed}
        self._counted = self._confirmed | {sighting.track for sighting in seen}
        self._look(frame.pixels, seen)
        boxes = np.reshape([sighting.box for sighting in seen], (-1, 4)).astype(float)
        inside = boxes.clip(0, frame.pixels.shape[1::-1] * 2).round(1).tolist()
        return [(self._people[s.track], tuple(box)) for s, box in zip(seen, inside, strict=True)]

    def _follow(self, frames: Iterator["Frame"], stack: ExitStack) -> Iterator[Result]:
        if (first := next(frames, None)) is None:
            return
        options, reported = self._options, 0
        tracker = Tracker(options.region_in(first.pixels), self._detector)
        record = stack.enter_context(recording(Path(options.out), first)) if options.out else None
        tracked = ((f, *tracker.step(f.pixels, f.time)) for f in itertools.chain([first], frames))
        if not self._live:  # the tracker searches a file's later frames while the model judges this one
            depth = int(np.clip(_AHEAD_BYTES // first.pixels.nbytes, 1, _AHEAD_FRAMES))
            tracked = stack.enter_context(closing(ahead(tracked, depth, lambda: self._video.stopped)))
        for frame, seen, ended in tracked:
            in_view = self._step(frame, seen, ended)
            faces = [self.face(person, box) for person, box in in_view]
            if record:
                record(frame, [self.caption(face) for face in faces])
            yield FrameResult(*self.about, frame.number, frame.time, faces)
            for person, box in in_view:
                yield from self.events(person, box)
            if (intervals := int(frame.time / options.interval)) > reported:
                reported = intervals
                yield self.counts()

    def __iter__(self) -> Iterator[Result]:
        failure, begun = None, False
        with closing(iter(self._video)) as frames, ExitStack() as stack:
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
