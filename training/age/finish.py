"""From a trained network to a model with its settings and its card."""

from typing import NamedTuple

from training.accelerated.plan import TEST, VALIDATION
from training.age import events, measure, texts
from training.age.learning import check
from training.age.learning.faces import SOURCES
from training.age.study import Judged, Study
from training.age.tune import tune
from zoo.store import weights
from zoo.store.folder import SEEN
from zoo.tasks.age.architecture import face_check
from zoo.tasks.age.model import FACE_CHECK, AgeModel


class Samples(NamedTuple):
    """The most faces that each step looks at, which a slow model keeps low."""

    validation: int | None  # of each source
    fairface: int | None
    spoilt: int  # of each source, for each poor camera and for turning
    cameras: tuple[str, ...]
    clips: int


QUICK = Samples(None, None, 2, ("grey",), 1)


def shared_files(study: Study) -> dict[str, bytes]:
    """The face check, and the record of what was seen."""
    study.shop.learn(check, "check")
    network = study.shop.restore("check", face_check())
    if study.shop.quick:  # two steps leave it too raw to let any face through
        network.get_layer("head").bias.assign([100.0])
    return {FACE_CHECK: weights.pack(network), SEEN: study.seen()}


def finish(model: AgeModel, study: Study, samples: Samples, training: list[str]) -> Judged:
    """Tune the model on the validation faces, and then measure it. Gives UTKFace's test faces."""
    samples = QUICK if study.shop.quick else samples
    tuned = tune(
        model, *(study.judge(model, study.examples(s, VALIDATION, samples.validation)) for s in SOURCES)
    )
    alerts = events.set_thresholds(model, study, samples.clips)
    tests = {
        s: study.judge(model, study.examples(s, TEST, samples.fairface if s == "fairface" else None))
        for s in SOURCES
    }
    model.revise(
        measurements=[
            *(measure.test_split(model, source, faces) for source, faces in tests.items()),
            measure.poses(model, study, tests["fairface"]),
            measure.poor_cameras(model, tests, samples.spoilt, samples.cameras),
            measure.refusals(model, study, TEST, samples.spoilt),
            events.measure_events(model, study, samples.clips),
        ],
        training=[
            *training,
            texts.CHECK,
            tuned,
            alerts,
            f"Reproduce with: python -m training.age --only {model.name}",
        ],
    )
    return tests["utkface"]
