"""How well a TB model learns new labels from few films: here, which site took the film.

    python -m training.own_labels --data DATA --out OUT [--model NAME]

DATA is as for `python -m training.tb`. It runs `finetune(new_labels=True)` with
its defaults on 45 films a site, then evaluates on up to 100 films a site of other patients.
"""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import zoo
from training.accelerated.plan import Plan
from training.common import parser, start
from training.tb.learning.films import SITES
from training.tb.plan import list_films
from training.tb.study import Study
from zoo.store.card import figure_tables

TO_LEARN, TO_TEST = 45, 100  # films a site


def _table(study: Study, plan: Plan, rows: Sequence[int], file: Path) -> Path:
    with file.open("w", newline="", encoding="utf-8") as handle:
        films = (
            ((study.data / plan["path"][row]).resolve(), plan["site"][row], plan["patient"][row])
            for row in rows
        )
        csv.writer(handle).writerows([("path", "label", "person"), *films])
    return file


def main(argv: Sequence[str] | None = None) -> None:
    """Run the script."""
    options = parser(__doc__)
    options.add_argument("--model", default="tb-fast")
    arguments = options.parse_args(argv)
    study = Study.read(arguments.data, start(arguments, "own-labels"), arguments.quick)
    plan = list_films(study)
    learning, test, count = [], [], 3 if arguments.quick else TO_LEARN
    for site in SITES:
        rows = np.random.default_rng(0).permutation(np.flatnonzero(plan["site"] == site))
        learning += rows[:count].tolist()
        test += rows[~np.isin(plan["patient"][rows], plan["patient"][rows[:count]])][:TO_TEST].tolist()
    model = zoo.load(arguments.model).finetune(
        _table(study, plan, learning, study.work / "learning.csv"), new_labels=True
    )
    model.save(arguments.out / "sites")
    print("\n".join(model.manifest.training))
    print(figure_tables(model.evaluate(_table(study, plan, test, study.work / "test.csv")).figures))


if __name__ == "__main__":
    main()
