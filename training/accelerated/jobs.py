"""The command line of the scripts that learn, and where their runs are kept."""

import argparse
import ast
import json
import logging
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import keras
import numpy as np

from training.accelerated.loop import Pace, use_accelerator
from training.accelerated.plan import Plan, read_arrays, write_arrays
from zoo.learning.cache import digest
from zoo.store import weights
from zoo.store.staging import staged

log = logging.getLogger("zoo.training")

R = TypeVar("R")


@dataclass(frozen=True)
class Workshop:
    """The data, and the folder that holds a task's plan and its runs."""

    data: Path
    work: Path
    quick: bool

    @cached_property
    def plan(self) -> Plan:
        """The task's plan."""
        return read_arrays(self.work / "plan.npz")

    def make_plan(self, make: Callable[[], Plan]) -> None:
        """Write the plan, unless the folder has one: its runs belong to that."""
        if not (file := self.work / "plan.npz").exists():
            write_arrays(file, make())

    def pace(self, pace: Pace) -> Pace:
        """The pace, cut to two steps in a quick run."""
        return replace(pace, steps=2) if self.quick else pace

    def batch(self, size: int) -> int:
        """A batch size, cut to four in a quick run."""
        return 4 if self.quick else size

    def file(self, run: str, ending: str) -> Path:
        """Where one of a run's results is kept."""
        return self.work / "runs" / f"{re.sub(r'[^a-zA-Z0-9.]+', '-', run)}{ending}"

    def keep(self, run: str, network: keras.Model) -> None:
        """Store a network, with its kernels rounded to float16."""
        weights.round_kernels(network)
        with staged(self.file(run, ".safetensors")) as stage:
            stage.write_bytes(weights.pack(network))

    def stored(self, run: str) -> bytes:
        """What `keep` stored."""
        return self.file(run, ".safetensors").read_bytes()

    def restore(self, run: str, network: keras.Model) -> keras.Model:
        """Fill a network with what `keep` stored."""
        return weights.unpack(network, self.stored(run))

    def learn(self, script: ModuleType, *runs: str) -> None:
        """Do those of a script's runs that have not been finished with their present recipe."""
        keys = {run: digest(recipe_of(run, script.RECIPES)) for run in runs}
        files = {run: self.file(run, ".done") for run in runs}
        if waiting := [run for run in runs if not files[run].exists() or files[run].read_text() != keys[run]]:
            keras.utils.set_random_seed(0)
            script.learn(self, waiting)
        for run in waiting:
            files[run].write_text(keys[run])

    def report(self, run: str, **figures: Any) -> None:
        """Log and store a run's figures on validation data."""
        text = json.dumps(
            {name: np.round(np.asarray(value, float), 3).tolist() for name, value in figures.items()}
        )
        log.info("%s %s", run, text)
        with staged(self.file(run, ".json")) as stage:
            stage.write_text(text)


def _changed(settings: Any, name: str, value: Any) -> Any:
    group, _, inner = name.partition(".")
    if group not in {field.name for field in fields(settings)}:
        raise SystemExit(f"There is no setting {group}.")
    return replace(settings, **{group: _changed(getattr(settings, group), inner, value) if inner else value})


def recipe_of(run: str, recipes: Mapping[str, R]) -> R:
    """The recipe that a run names. "NAME/pace.steps=900/blend=0.5" changes some of its settings."""
    name, *changes = run.split("/")
    if name not in recipes:
        raise SystemExit(f"The recipes are: {', '.join(recipes)}.")
    recipe = recipes[name]
    for setting, _, value in (change.partition("=") for change in changes):
        recipe = _changed(recipe, setting, ast.literal_eval(value))
    return recipe


def main() -> None:
    """Run the script that Python was started with. It has `RECIPES`, and `learn(workshop, runs)`."""
    script = sys.modules["__main__"]
    options = argparse.ArgumentParser(
        description=script.__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    options.add_argument("runs", nargs="+", metavar="RUN", help="a recipe, or RECIPE/SETTING=VALUE/...")
    options.add_argument("--data", type=Path, required=True)
    options.add_argument("--work", type=Path, required=True, help="the folder with the task's plan.npz")
    options.add_argument("--quick", action="store_true", help="a few steps, to test the script")
    arguments = options.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X", force=True)
    log.setLevel(logging.INFO)
    use_accelerator()
    Workshop(arguments.data, arguments.work, arguments.quick).learn(script, *arguments.runs)
