"""Train and measure `gait-embed` and `gait-ols`, and reproduce the paper's tables.

    python -m training.gait --data DATA --out OUT

DATA/kgbd holds the Kinect Gait Biometry Dataset (Andersson and Araujo, AAAI 2015), a folder a person.
The first 30 people are the test people. Of the others, every fifth validates, and the rest train.
No one's last walk is trained or tuned on. The run takes about 3 minutes on two cores.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure as Canvas

import zoo
from training.common import parser, publish, start
from zoo.data.examples import Example, fingerprints, pack_seen, read_examples
from zoo.gallery.people import person_numbers, turns
from zoo.gallery.probes import probe, rejected_at_90
from zoo.learning.by_person import set_usual_threshold
from zoo.metrics.intervals import bootstrap, share
from zoo.store.folder import SEEN
from zoo.store.manifest import Figure, Manifest, Measurement, Terms
from zoo.tasks.gait.fitting import selection
from zoo.tasks.gait.model import GaitEmbed, GaitModel, GaitOls
from zoo.tasks.gait.skeletons.joints import POINTS
from zoo.tasks.gait.train import fit_embed, fit_ols

TEST_PEOPLE, OUTER_FOLDS, ENROLLED_WALKS = 30, 5, 3
KERNELS = ("linear", "poly", "rbf")

DRAFT = Manifest(
    name="",
    architecture="",
    summary="",
    limits=[
        "It names only people whom you enroll. Not for access control, policing or any decision about a "
        "person.",
        "A person's walks in KGBD come from one room and one sensor, and show no change of shoes, clothes "
        "or load. Expect less across days. Enroll with the sensor and the view that you will predict with.",
        "The figures are for walks of about 20 seconds. A cycle or two says much less.",
        "It expects about 30 frames a second. It reads Kinect v2 skeletons, but was trained and measured "
        "on v1.",
    ],
    data=[
        "KGBD (Andersson and Araujo, AAAI 2015): Kinect v1, a semicircle and back. The published set has "
        "164 people; the shipped weights used a part of it, rounded to millimetres. The model holds no "
        "one's template."
    ],
    terms=[
        Terms(
            licence="LicenseRef-NonCommercial-Research",
            text="Trained on KGBD, which states no licence. The weights are for non-commercial research "
            "only.",
        )
    ],
)


@dataclass(frozen=True)
class Walks:
    """The walks, and the split."""

    examples: list[Example]
    people: np.ndarray
    test: np.ndarray
    last: np.ndarray

    def where(self, chosen: np.ndarray) -> list[Example]:
        """Some of the walks."""
        return [self.examples[row] for row in np.flatnonzero(chosen).tolist()]

    def paths(self, chosen: np.ndarray) -> list[Path]:
        """Some of the walks' files."""
        return [example.path for example in self.where(chosen)]


def _untrained(kind: type[GaitModel], name: str, summary: str, **settings: str) -> GaitModel:
    draft = DRAFT.model_copy(
        update={"name": name, "architecture": name, "summary": summary, "settings": settings}
    )
    return kind(draft, {}, zoo.build(name))


def _train(model: GaitModel, walks: Walks) -> None:
    free = ~walks.test & ~walks.last
    training, validation = free & (walks.people % 5 > 0), free & (walks.people % 5 == 0)
    paths, people = walks.paths(training), person_numbers(walks.where(training))
    if isinstance(model, GaitEmbed):
        notes = fit_embed(model, model.collect(paths, model.contrasts_graph, "inputs")[0], people, True)
    else:
        assert isinstance(model, GaitOls)
        notes = fit_ols(model, model.collect(paths, model.pooled_graph, "inputs")[0], people)
    notes.append(set_usual_threshold(model, model.scores_among(walks.where(validation))))
    model.files[SEEN] = pack_seen(fingerprints(walks.where(free)))
    model.store_weights()
    model.revise(training=[*notes, "Reproduce with: python -m training.gait"])


def _as_users_would(model: GaitModel, walks: Walks) -> list[Measurement]:
    """Enroll with `enroll`, and name held-out walks."""
    early = turns(walks.people) < ENROLLED_WALKS
    few = model.enroll_examples(walks.where(walks.test & early), ())
    figures = few.against_gallery(walks.where(walks.test & ~early))[0]

    half = walks.test & (walks.people % 2 == 0)
    some = model.enroll_examples(walks.where(half & early), ())
    strangers = some.against_gallery(walks.where(walks.test & ~(half & early)))[0]
    templates = few.templates(walks.paths(walks.test & ~early))[0]
    trial = probe(few.gallery, few.metric, templates, walks.people[walks.test & ~early])
    columns = np.where(trial.right, trial.own, -np.inf), trial.other
    name = "strangers rejected when 90% of the known are named"
    figures += bootstrap(name, rejected_at_90, *columns, groups=trial.people)

    everyone = model.enroll_examples(walks.where(~walks.last), ())
    return [
        Measurement(
            title=f"{len(few.people)} people it never trained on",
            method=f"The shipped weights. {ENROLLED_WALKS} walks of each are enrolled, and the others "
            "named. For the last figure, each of those is also a stranger to the gallery without its "
            "person, by nearest mean.",
            figures=figures,
        ),
        Measurement(
            title=f"All {len(everyone.people)} people enrolled",
            method="The shipped weights. Each person's last walk, which nothing was trained or tuned on, "
            "is named.",
            figures=everyone.against_gallery(walks.where(walks.last))[0],
        ),
        Measurement(
            title="Strangers, at the threshold that enroll sets",
            method=f"The shipped weights. {len(some.people)} test people are enrolled; the others are "
            "strangers.",
            figures=strangers,
        ),
    ]


def _paper(walks: Walks, cycles: str) -> tuple[list[Figure], list[selection.Selection]]:
    """Nested cross-validation on the test people: ranking, scaling and every choice are made in the fold."""
    model = _untrained(GaitOls, "gait-ols", "", cycles=cycles)
    table, people = (
        model.collect(walks.paths(walks.test), model.pooled_graph, "inputs")[0],
        walks.people[walks.test],
    )
    kinds = {"best kernel": KERNELS} | {kind: (kind,) for kind in KERNELS}
    hits: dict[tuple[str, str], list[np.ndarray]] = {}
    fits = []
    for fold in range(OUTER_FOLDS if len(set(people)) == TEST_PEOPLE else 1):
        test = turns(people) % OUTER_FOLDS == fold
        fits.append(fitted := selection.fit(table[~test], people[~test]))
        for row, allowed in kinds.items():
            for column, least in {"rank-1 with OLS": 0, "rank-1 with all 60 points": len(POINTS)}.items():
                tried = [c for c in fitted.accuracies if c.kernel.kind in allowed and c.k >= least]
                best = fitted.best(tried)
                hits.setdefault((row, column), []).extend(fitted.right(table, people, [best], [test]))
    title = {"all": "all cycles", "one": "one cycle"}[cycles]
    figures = [
        share(column, np.concatenate(right), f"{title}, {row}")[0] for (row, column), right in hits.items()
    ]
    return figures, fits


def _draw_counts(fits: dict[str, list[selection.Selection]], file: Path) -> None:
    figure = Canvas((10, 4), layout="constrained")
    for axes, (cycles, folds) in zip(figure.subplots(1, 2, sharey=True), fits.items(), strict=True):
        for kind in KERNELS:
            best = [
                np.mean(
                    [
                        max(a for c, a in f.accuracies.items() if (c.k, c.kernel.kind) == (k, kind))
                        for f in folds
                    ]
                )
                for k in selection.COUNTS
            ]
            axes.plot(selection.COUNTS, best, ".-", label=kind)
        axes.set(
            title=f"Cycles a walk: {cycles}", xlabel="points kept (k)", ylabel="accuracy on the inner folds"
        )
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(file)


def _paper_tables(walks: Walks, out: Path) -> list[Measurement]:
    (pooled, pooled_fits), (single, single_fits) = _paper(walks, "all"), _paper(walks, "one")
    _draw_counts({"all": pooled_fits, "one": single_fits}, out / "gait-ols-points.png")
    ratios, ranking = np.array([fit.ratios for fit in pooled_fits]), []
    for point in np.argsort(-ratios.mean(axis=0))[:10]:
        column = ratios[:, point]
        spread = {"value": column.mean(), "low": column.min(), "high": column.max()}
        ranking.append(
            Figure(name="error reduction ratio", n=len(column), unit="", slice=POINTS[point], **spread)
        )
    headline = pooled[0].model_copy(update={"name": "rank-1", "slice": "all"})
    return [
        Measurement(
            title="The paper's protocol, on the first 30 people",
            method=f"Not the shipped ranking: in each of {OUTER_FOLDS} folds of whole walks, the ranking, "
            "k, the kernel and C come from that fold's training walks. The first figure is our default: "
            "all cycles, best kernel.",
            figures=[headline, *pooled, *single],
        ),
        Measurement(
            title="The first ten points",
            method="All cycles pooled. The mean over those folds, with the lowest and the highest in "
            "brackets.",
            figures=ranking,
        ),
    ]


def main(argv: Sequence[str] | None = None) -> None:
    """Run the script."""
    arguments = parser(__doc__).parse_args(argv)
    start(arguments, "gait")
    arguments.out.mkdir(parents=True, exist_ok=True)
    embed = _untrained(GaitEmbed, "gait-embed", "Who is walking, from a Kinect skeleton.")
    ols = _untrained(GaitOls, "gait-ols", "Who is walking, by the OLS and SVM of Sahak et al. (2020).")
    examples = read_examples(arguments.data / "kgbd", embed.find_people)[: 35 if arguments.quick else None]
    people = person_numbers(examples)
    last = np.r_[people[1:] != people[:-1], True]
    walks = Walks(examples, people, people < (4 if arguments.quick else TEST_PEOPLE), last)
    for model in (embed, ols):
        _train(model, walks)
        tables = _paper_tables(walks, arguments.out) if model is ols else []
        model.revise(measurements=[*tables, *_as_users_would(model, walks)])
        publish(model, arguments.out)


if __name__ == "__main__":
    main()
