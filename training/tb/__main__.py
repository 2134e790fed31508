"""Train and measure `lung-segmenter`, `tb-ensemble` and `tb-fast`.

    python -m training.tb --data DATA --out OUT [--only NAME] [--schedule paper]

DATA/tb holds the Montgomery and Shenzhen sets, from the US National Library of Medicine
(https://data.lhncbc.nlm.nih.gov/public/Tuberculosis-Chest-X-ray-Datasets/), with the Shenzhen
masks of Stirenko et al. in a folder named masks. DATA/films holds other sources' films, with a `labels.csv`
of path, label, site and patient. DATA/negatives holds a folder for each kind of picture to refuse, and
DATA/lfw more of them, for measuring.

On two cores the U-Net takes about 10 minutes, and the ensemble up to five hours. The other runs need a GPU:
see docs/training.md.
`--schedule paper` trains the ensemble's whole networks, for 150 epochs in each of ten folds.
"""

from collections.abc import Sequence
from typing import Any

import zoo
from training.accelerated.jobs import Workshop
from training.common import parser, plan_only, publish, start
from training.tb import ensemble, fast, lungs
from training.tb.plan import make_plan
from training.tb.study import Study


def main(argv: Sequence[str] | None = None) -> None:
    """Run the script."""
    options = parser(__doc__)
    options.add_argument("--only", choices=["lung-segmenter", "tb-ensemble", "tb-fast"])
    options.add_argument(
        "--schedule", choices=["low-rank", "paper"], default="low-rank", help="the ensemble's"
    )
    options.add_argument("--keep-unet", action="store_true", help="train only the segmenter's film check")
    plan_only(options)
    arguments = options.parse_args(argv)
    study = Study.read(arguments.data, start(arguments, "tb"), arguments.quick)
    shop, with_lungs = (
        Workshop(study.data, study.work, study.quick),
        arguments.only in (None, "lung-segmenter"),
    )
    trained = arguments.out / "lung-segmenter"
    segmenter: Any = zoo.load(trained if trained.exists() else "lung-segmenter")
    if with_lungs and not arguments.keep_unet:
        segmenter = lungs.train_unet(study)
    shop.make_plan(lambda: make_plan(study, segmenter))
    if arguments.plan_only:
        return
    if with_lungs:
        publish(segmenter := lungs.with_check(segmenter, study, shop), arguments.out)
        if not arguments.keep_unet:
            lungs.write_average_film(study, segmenter, arguments.out / "average_film.png")
    if arguments.only in (None, "tb-fast"):
        publish(fast.train(shop, segmenter), arguments.out)
    if arguments.only in (None, "tb-ensemble"):
        publish(ensemble.train(shop, segmenter, arguments.schedule == "paper"), arguments.out)


if __name__ == "__main__":
    main()
