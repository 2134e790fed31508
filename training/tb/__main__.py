"""Train and measure `lung-segmenter`, `tb-ensemble` and `tb-fast`.

    python -m training.tb --data DATA --out OUT [--only NAME] [--schedule paper]

DATA/tb holds the Montgomery and Shenzhen sets, from the US National Library of Medicine
(https://data.lhncbc.nlm.nih.gov/public/Tuberculosis-Chest-X-ray-Datasets/), with the Shenzhen
masks of Stirenko et al. in a folder named masks. The film check learns what is not a film from
generated pictures and from DATA/lfw (https://vis-www.cs.umass.edu/lfw/).

On two cores the three take about 12, 5 and 20 minutes. `--schedule paper` trains the ensemble's
whole networks for 150 epochs in each fold, which needs a GPU.
"""

from collections.abc import Sequence

import zoo
from training.common import parser, publish, start
from training.tb import ensemble, fast, lungs
from training.tb.study import Study


def main(argv: Sequence[str] | None = None) -> None:
    """Run the script."""
    options = parser(__doc__)
    options.add_argument("--only", choices=["lung-segmenter", "tb-ensemble", "tb-fast"])
    options.add_argument("--schedule", choices=["frozen", "paper"], default="frozen", help="the ensemble's")
    arguments = options.parse_args(argv)
    study = Study.read(arguments.data, start(arguments, "tb"), arguments.quick)

    if arguments.only in (None, "lung-segmenter"):
        publish(lungs.train(study), arguments.out)
    trained = arguments.out / "lung-segmenter"
    segmenter = zoo.load(trained if trained.exists() else "lung-segmenter")
    if arguments.only in (None, "lung-segmenter"):
        lungs.write_average_film(study, segmenter, arguments.out / "average_film.png")
    if arguments.only in (None, "tb-ensemble"):
        publish(ensemble.train(study, segmenter, arguments.schedule == "paper"), arguments.out)
    if arguments.only in (None, "tb-fast"):
        publish(fast.train(study, segmenter), arguments.out)


if __name__ == "__main__":
    main()
