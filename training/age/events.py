"""Set and measure the alerts of a video, on made clips of held-out faces."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from training.accelerated.plan import TEST, VALIDATION
from training.age import clips
from training.age.learning.faces import SOURCES
from training.age.study import Study, evenly
from zoo.metrics.intervals import bootstrap, share
from zoo.store.manifest import Measurement
from zoo.tasks.age.model import AgeModel
from zoo.tasks.age.video.pooling import AgedPerson
from zoo.tasks.age.video.results import Alert
from zoo.tasks.age.video.watch import Options, Watch
from zoo.vision.watching import Box

KINDS = {"aged 0-10": (0, 10), "aged 11-19": (10, 19), "aged 20-49": (20, 49), "aged 55 or more": (55, 200)}
SHARES = (0.3, 0.1, 0.35, 0.25)  # of the faces in the clips
# For each alert: who should raise it, and who must not.
ALERTS = {
    "child": ("aged 0-10", ("aged 20-49", "aged 55 or more")),
    "older_person": ("aged 55 or more", ("aged 0-10", "aged 11-19", "aged 20-49")),
}
RECALL, FALSE_ALARMS = 0.9, 0.02


class _Recorded(Watch):
    """Keeps the highest chance of each alert for each face of the clips."""

    def __init__(self, model: AgeModel, file: Path, count: int) -> None:
        super().__init__(model, file, Options())
        self.peaks = {event: np.zeros(count + clips.AT_ONCE) for event in ALERTS}

    def events(self, person: AgedPerson, box: Box) -> Iterator[Alert]:
        face = clips.locate(self.time, box)[0]
        for event, chance in self.chances(person).items():
            self.peaks[event][face] = max(self.peaks[event][face], chance)
        return super().events(person, box)


def _watch(
    model: AgeModel, study: Study, part: int, count: int
) -> tuple[np.ndarray, dict[str, np.ndarray], list[Alert]]:
    """Each face's kind, its highest chances, and the alerts."""
    chosen = [
        (example.path, kind)
        for source in SOURCES
        for (kind, (youngest, oldest)), portion in zip(KINDS.items(), SHARES, strict=True)
        for example in evenly(
            [
                e
                for e in study.examples(source, part)
                if youngest <= e.label[0] <= e.label[1] <= oldest and (not youngest or e.label[1] > 10)
            ],
            max(round(count * portion / len(SOURCES)), 1),
        )
    ]
    with tempfile.TemporaryDirectory(dir=study.shop.work) as folder:
        clips.write_clips([path for path, _ in chosen], file := Path(folder, "clips.avi"))
        watch = _Recorded(model, file, len(chosen))
        alerts = [result for result in watch if isinstance(result, Alert)]
    return (
        np.array([kind for _, kind in chosen]),
        {event: peaks[: len(chosen)] for event, peaks in watch.peaks.items()},
        alerts,
    )


def set_thresholds(model: AgeModel, study: Study, count: int) -> str:
    """Give each alert its threshold from validation clips, and say so.

    Of those with few enough false alarms, it is the highest that finds enough people by one standard error,
    or else the lowest.
    """
    kinds, peaks, _ = _watch(model, study, VALIDATION, count)
    chosen = {}
    for event, (wanted, others) in ALERTS.items():
        own, wrong = peaks[event][kinds == wanted], peaks[event][np.isin(kinds, others)]
        safe = [
            t for t in np.arange(0.3, 0.951, 0.05).round(2).tolist() if np.mean(wrong >= t) <= FALSE_ALARMS
        ] or [0.95]
        enough = RECALL + np.sqrt(RECALL * (1 - RECALL) / max(len(own), 1))
        chosen[event] = max((t for t in safe if np.sum(own >= t) >= enough * len(own)), default=safe[0])
    model.revise(
        settings=model.manifest.settings
        | {"child_chance": chosen["child"], "older_chance": chosen["older_person"]}
    )
    return (
        f"A track raises `child` at a pooled probability of {chosen['child']:g}, and `older_person` at "
        f"{chosen['older_person']:g}. Both were set on made clips of {len(kinds)} validation faces, for "
        f"{RECALL:.0%} recall if that takes no more than {FALSE_ALARMS:.0%} false alarms."
    )


def measure_events(model: AgeModel, study: Study, count: int) -> Measurement:
    """The alerts' recall, false alarms and delay."""
    kinds, _, alerts = _watch(model, study, TEST, count)
    figures = []
    for event, (wanted, others) in ALERTS.items():
        delays = np.full(len(kinds) + clips.AT_ONCE, np.inf)
        for face, seconds in (
            clips.locate(alert.time, alert.box) for alert in alerts if alert.event == event
        ):
            delays[face] = min(delays[face], seconds)
        delays = delays[: len(kinds)]
        raised = np.isfinite(delays)
        figures += share("recall", raised[kinds == wanted], event)
        figures += share("false alarms", raised[np.isin(kinds, others)], event)
        if event == "child":
            figures += share("raised at ages 11-19", raised[kinds == "aged 11-19"], event)
        figures += bootstrap(
            "median time to the event", np.median, delays[raised & (kinds == wanted)], unit="s", part=event
        )
    method = (
        f"The clips are made, not filmed: {len(kinds)} still test faces of UTKFace and FairFace, each shown "
        f"for {clips.SHOWN // clips.RATE} s at {clips.RATE} frames a second. A face moves, grows or shrinks "
        "between about 40 and 90 px, and is blurred and hidden for a while. A false `child` is someone of "
        "20 or more, and a false `older_person` someone under 50. The time runs from the face's first frame."
    )
    return Measurement(title="Video events", method=method, figures=figures)
