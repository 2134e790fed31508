"""Train and measure `face-embed` and `face-hybrid`.

    python -m training.face --data DATA --out OUT [--only NAME] [--protocol ten-fold] [--test-on OTHER]
    python -m training.face --data DATA --out OUT --backbone FILE.onnx

DATA/lfw holds LFW's unaligned photos with `pairs.txt` and `people.txt`
(https://vis-www.cs.umass.edu/lfw/). Folds 1 to 8 train, fold 9 validates and fold 10 tests.
On two cores `face-embed` takes about 16 minutes and `face-hybrid` 18.

`--protocol ten-fold` repeats the training with each fold as the test, which takes ten times as long.
`--test-on` adds figures on another set: CelebA's identity file, or a folder a person.
`--backbone` trains nothing, and prints a published embedder's accuracy over the ten folds.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from training.common import parser, publish, start
from training.face import embed, hybrid
from training.face.lfw import Lfw
from zoo.metrics.intervals import share
from zoo.store.card import figure_tables
from zoo.store.manifest import Measurement


def main(argv: Sequence[str] | None = None) -> None:
    """Run the script."""
    options = parser(__doc__)
    options.add_argument("--only", choices=["face-embed", "face-hybrid"])
    options.add_argument("--protocol", choices=["fold-10", "ten-fold"], default="fold-10")
    options.add_argument("--test-on", type=Path, metavar="OTHER")
    options.add_argument("--backbone", metavar="FILE")
    arguments = options.parse_args(argv)
    lfw = Lfw.read(arguments.data / "lfw", start(arguments, "face"), arguments.quick)
    if arguments.backbone:
        print(figure_tables(embed.published(lfw, arguments.backbone)))
        return

    arguments.out.mkdir(parents=True, exist_ok=True)
    for name, script in {"face-embed": embed, "face-hybrid": hybrid}.items():
        if arguments.only not in (None, name):
            continue
        model, right = script.train(lfw, lfw.last_fold, arguments.out)
        measurements = list(model.manifest.measurements)
        if arguments.protocol == "ten-fold":
            others = [script.train(lfw, fold, None)[1] for fold in range(lfw.last_fold)]
            method = "The shipped weights on their fold, and models made the same way on the other folds."
            figures = share("accuracy", np.concatenate([*others, right]))
            measurements.append(Measurement(title="LFW, every fold", method=method, figures=figures))
        if other := arguments.test_on:
            method = "The shipped weights and threshold, on pairs drawn from that set."
            measurements.append(
                Measurement(title=other.name, method=method, figures=model.evaluate(other).figures)
            )
        model.revise(measurements=measurements)
        publish(model, arguments.out)


if __name__ == "__main__":
    main()
