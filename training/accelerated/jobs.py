"""The command line of the scripts that learn, and where their runs are kept."""

import argparse
import ast
import json
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import keras
import numpy as np

from training.accelerated.loop import Pace, use_accelerator
from training.accelerated.plan import Plan, read_arrays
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
        """The plan that the task's `--plan` step wrote."""
        return read_arrays(self.work / "plan.npz")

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

    def restore(self, run: str, network: keras.Model) -> keras.Model:
        """Fill a network with what `keep` stored."""
        return weights.unpack(network, self.file(run, ".safetensors").read_bytes())

    def report(self, run: str, **figures: Any) -> None:
        """Log and store a run's figures on validation data."""
        text = json.dumps({name: np.round(np.asarray(value, float), 3).tolist() for name, value in figures.items()})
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


def main(description: str | None, learn: Callable[[Workshop, Sequence[str]], None]) -> None:
    """Run a script that learns."""
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument("runs", nargs="+", metavar="RUN", help="a recipe, or RECIPE/SETTING=VALUE/...")
    options.add_argument("--data", type=Path, required=True)
    options.add_argument("--work", type=Path, required=True, help="the folder with the task's plan.npz")
    options.add_argument("--quick", action="store_true", help="a few steps, to test the script")
    arguments = options.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X", force=True)
    log.setLevel(logging.INFO)
    use_accelerator()
    keras.utils.set_random_seed(0)
    learn(Workshop(arguments.data, arguments.work, arguments.quick), arguments.runs)
