"""Names through a video: tracks, events and counts."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from zoo.errors import ModelError
from zoo.model import StrPath
from zoo.tasks.face.verification.embedder import Embedder
from zoo.tasks.face.video.pooling import MIN_LOOKS, NamedPerson, Roster
from zoo.tasks.face.video.results import NameCounts, Named, TrackedName
from zoo.vision.captions import Caption
from zoo.vision.video import Camera
from zoo.vision.watching import Box, Watching, WatchOptions

_SAME_FACE_RATES = 0.1, 0.01  # of two people's photos that would pass as a poor, and a good, look at one


def roster_of(model: Embedder) -> Roster:
    """A model's enrolled people and thresholds."""
    poor, good = (model.settings.impostors.threshold(rate) for rate in _SAME_FACE_RATES)
    keys = model.metric.keys(tf.constant(model.gallery.means))
    return Roster(model.gallery.names, keys, model.metric, model.stranger_threshold, (poor, good))


class Naming(Watching[NamedPerson]):
    """Gives each track one name or none, with a `Named` event when it gets one, and `NameCounts`.

    Args:
        model: A face model with people enrolled.
        source: A video file or a `Camera`.
        **keywords: `interval`, `region`, `out` and `crops`. See docs/video.md.

    Example:
        ```python
        for result in zoo.load("staff").watch("clip.mp4"):
            if isinstance(result, Named):
                print(result.time, result.identity)
        ```
    """

    def __init__(self, model: Embedder, source: StrPath | Camera, **keywords: Any) -> None:
        options = WatchOptions.of(model.manifest.name, keywords)
        if not model.gallery.names:
            raise ModelError(f"{model.manifest.name} has no one to name in a video. See `zoo enroll`.")
        model.networks()
        super().__init__(source, options, model.manifest.identity, model.framing, model.embed)
        self._roster = roster_of(model)
        self._gone: Counter[str | bool] = Counter()
        self._named: set[str] = set()

    @staticmethod
    def _kind(person: NamedPerson) -> str | bool:
        """The name, or else whether it was seen enough to be a stranger."""
        return person.identity or person.looks >= MIN_LOOKS

    def meet(self, number: int) -> NamedPerson:
        return NamedPerson(number, self._roster)

    def face(self, person: NamedPerson, box: Box) -> TrackedName:
        return TrackedName(person.track, box, person.identity, person.score)

    def caption(self, face: TrackedName) -> Caption:
        if face.identity:
            return Caption(face.box, face.identity, "#3cc9a0")
        return Caption(face.box, f"#{face.track}", "#e69f00")

    def events(self, person: NamedPerson, box: Box) -> Iterator[Named]:
        if person.identity and person.score is not None and not person.announced:
            event = "returned" if person.identity in self._named else "named"
            person.announced = True
            self._named.add(person.identity)
            yield Named(*self.about, event, self.time, person.track, box, person.identity, person.score)

    def part(self, person: NamedPerson) -> None:
        self._gone[self._kind(person)] += 1

    def counts(self, final: bool = False) -> NameCounts:
        """The tracks so far, by name."""
        counts = self._gone + Counter(map(self._kind, self.present()))
        named = {name: count for name, count in counts.items() if isinstance(name, str)}
        return NameCounts(*self.about, self.time, final, named, counts[True], counts[False])
