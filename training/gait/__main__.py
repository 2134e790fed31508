"""Train and measure `gait-embed` and `gait-ols`, and reproduce the paper's tables.

    python -m training.gait --data DATA --out OUT

DATA/kgbd holds the Kinect Gait Biometry Dataset (Andersson and Araujo, AAAI 2015), and DATA/calgary the walks
of Kozlow, Abid and Yanushkevich (IEEE SSCI 2017), each with a folder a person. KGBD's first 30 people and all
of Calgary's are for testing only. No one's last walk is trained on.
"""

import logging
from collections.abc import Sequence
from typing import Any

from training.common import parser, publish, start
from training.gait import measure, paper, threshold
from training.gait.study import TEST_PEOPLE, Walks, untrained
from zoo.data.examples import fingerprints, pack_seen
from zoo.store.card import figure_tables
from zoo.store.folder import SEEN
from zoo.tasks.gait.model import GaitEmbed, GaitOls
from zoo.tasks.gait.skeletons.features import BODY_FEATURES
from zoo.tasks.gait.train import fit_embed, fit_ols, fit_projection

log = logging.getLogger("zoo.training")

WIDTH = 64
READING: dict[str, Any] = {"joints": "core", "any_rate": True}


def main(argv: Sequence[str] | None = None) -> None:
    """Run the script."""
    options = parser(__doc__)
    options.add_argument("--no-test", action="store_true", help="stop at the development people's figures")
    arguments = options.parse_args(argv)
    start(arguments, "gait")
    arguments.out.mkdir(parents=True, exist_ok=True)
    quick = arguments.quick

    config = {"embedding_size": WIDTH, "num_features": BODY_FEATURES, "unit_length": False}
    embed, ols = (
        untrained(GaitEmbed, "gait-embed", config, **READING),
        untrained(GaitOls, "gait-ols", **READING),
    )
    everyone = Walks.read(arguments.data / "kgbd", embed, 55 if quick else None)
    is_test = everyone.people < (3 if quick else TEST_PEOPLE)
    test, development = everyone.where(is_test), everyone.where(~is_test & ~everyone.last)

    stretches = embed.collect(development.frames, embed.stretches_graph, "inputs")[0]
    found = threshold.cross_validate(development, stretches, embed.settings, WIDTH, quick)
    log.info("%s\n%s", found[:3], figure_tables(found.measurement.figures))
    if arguments.no_test:
        return

    points = ols.collect(development.frames, ols.pooled_graph, "inputs")[0]
    fit_projection(ols, stretches, development.people, WIDTH)
    calgary = Walks.read(arguments.data / "calgary", embed, 4 if quick else None)
    for model in (embed, ols):
        model.change_settings(
            prior=found.prior,
            usual_threshold=found.usual,
            least_threshold=found.usual,
            threshold_growth=found.growth,
        )
    notes = {
        embed: fit_embed(embed, stretches, development.people, from_scratch=True),
        ols: [
            *fit_ols(ols, points, development.people),
            "Its score comes from the projection of gait-embed.",
        ],
    }
    for model in (embed, ols):
        model.files[SEEN] = pack_seen(fingerprints(development.examples))
        calibrated = (
            f"The threshold that enroll starts from, {found.usual:.2f}, was set by cross-validation on the "
            "same people, with other sensors simulated."
        )
        model.revise(
            threshold=found.usual,
            training=[*notes[model], calibrated, "Reproduce with: python -m training.gait"],
        )
        unseen, *others = measure.on_kgbd(model, everyone, test)
        own = (
            [found.measurement]
            if model is embed
            else paper.tables(test, everyone.where(~is_test), arguments.out, quick)
        )
        model.revise(measurements=[unseen, measure.on_calgary(model, calgary), *others, *own])
        publish(model, arguments.out)


if __name__ == "__main__":
    main()
