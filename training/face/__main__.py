"""Train, calibrate and measure the face models.

    python -m training.face --data DATA --out OUT [--only NAME] [--protocol ten-fold] [--test-on OTHER]
    python -m training.face --data DATA --out OUT --calibrate MODEL...
    python -m training.face --data DATA --out OUT --backbone FILE.onnx

DATA/lfw holds LFW's unaligned photos with `pairs.txt` and `people.txt`
(https://vis-www.cs.umass.edu/lfw/). Folds 1 to 8 train, fold 9 validates and fold 10 tests.
DATA/fairface, DATA/fiw and DATA/utkface also train, correct the scores for look-alikes, and set and measure
the thresholds; training/face/people.py splits them. The runs need a GPU: see docs/training.md.
`face-sface` is not trained.

`--calibrate` trains nothing: it corrects, calibrates and measures any face models, by name or folder.
`--protocol ten-fold` repeats the training with each fold as the test, which takes ten times as long.
`--test-on` adds figures on another set: CelebA's identity file, or a folder a person.
`--backbone` trains nothing, and prints a published embedder's accuracy over the ten folds.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

import zoo
from training.accelerated.jobs import Workshop
from training.common import parser, plan_only, publish, start
from training.face import embed, hybrid, sface
from training.face.calibrate import calibrate
from training.face.lfw import Lfw
from training.face.measure import measure
from training.face.plan import make_plan
from training.face.study import Study
from zoo.metrics.intervals import share
from zoo.store.card import figure_tables
from zoo.store.manifest import Measurement
from zoo.tasks.face.model import FaceEmbed
from zoo.tasks.face.verification.verifier import Verifier

SCRIPTS = {"face-embed": embed, "face-hybrid": hybrid}


def _loaded(name: str) -> Verifier:
    if not isinstance(model := zoo.load(name), Verifier):
        raise SystemExit(f"{name} is not a face model.")
    if isinstance(model, FaceEmbed):
        model.require_no_gallery()
    return model


def _workshop(data: Path, lfw: Lfw, test: int) -> Workshop:
    shop = Workshop(data, lfw.work if test == lfw.last_fold else lfw.work / f"fold-{test + 1}", lfw.quick)
    shop.make_plan(lambda: make_plan(data, lfw, test, shop.work))
    return shop


def _made(data: Path, lfw: Lfw, only: str | None, ten_fold: bool, out: Path) -> Iterator[Verifier]:
    for name, script in SCRIPTS.items():
        if only not in (None, name):
            continue
        model = script.train(_workshop(data, lfw, lfw.last_fold), lfw, lfw.last_fold, out)
        if ten_fold:
            others = (
                script.train(_workshop(data, lfw, fold), lfw, fold, None) for fold in range(lfw.last_fold)
            )
            right = [Study(each, data, lfw).right(fold) for fold, each in enumerate(chain(others, [model]))]
            method = (
                "The shipped weights on their fold, and models made the same way on the other folds, before "
                "the correction for look-alikes."
            )
            figures = share("accuracy", np.concatenate(right), groups=lfw.people[lfw.pairs.rows])
            every_fold = Measurement(title="LFW, every fold", method=method, figures=figures)
            model.revise(measurements=[every_fold, *model.manifest.measurements])
        yield model
    if only in (None, "face-sface"):
        yield sface.published()


def main(argv: Sequence[str] | None = None) -> None:
    """Run the script."""
    options = parser(__doc__)
    options.add_argument("--only", choices=[*SCRIPTS, "face-sface"])
    options.add_argument("--calibrate", nargs="+", metavar="MODEL")
    options.add_argument("--protocol", choices=["fold-10", "ten-fold"], default="fold-10")
    options.add_argument("--test-on", type=Path, metavar="OTHER")
    options.add_argument("--backbone", metavar="FILE")
    plan_only(options)
    arguments = options.parse_args(argv)
    lfw = Lfw.read(arguments.data / "lfw", start(arguments, "face"), arguments.quick)
    if arguments.plan_only:
        _workshop(arguments.data, lfw, lfw.last_fold)
        return
    if arguments.backbone:
        print(figure_tables(embed.published(lfw, arguments.backbone)))
        return

    arguments.out.mkdir(parents=True, exist_ok=True)
    made = _made(arguments.data, lfw, arguments.only, arguments.protocol == "ten-fold", arguments.out)
    for model in map(_loaded, arguments.calibrate) if arguments.calibrate else made:
        study = Study(model, arguments.data, lfw)
        calibrate(study)
        measure(study)
        if other := arguments.test_on:
            method = "The shipped weights and threshold, on pairs drawn from that set."
            added = Measurement(title=other.name, method=method, figures=model.evaluate(other).figures)
            model.revise(measurements=[*model.manifest.measurements, added])
        publish(model, arguments.out)


if __name__ == "__main__":
    main()
