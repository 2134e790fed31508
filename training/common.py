"""What the training scripts share."""

import argparse
import logging
import os
from pathlib import Path
from typing import Any

from zoo.metrics.plots import draw_history
from zoo.model import Model
from zoo.store.staging import cache_folder


def parser(description: str | None) -> argparse.ArgumentParser:
    """The options that every script has."""
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    data = os.environ.get("ZOO_DATA")
    options.add_argument("--data", type=Path, default=data, required=not data, help="default: $ZOO_DATA")
    options.add_argument("--out", type=Path, required=True, help="gets OUT/NAME/ and OUT/NAME-curves.png")
    options.add_argument("--work", type=Path, help="caches and checkpoints, from which a run resumes")
    options.add_argument("--quick", action="store_true", help="a few examples and steps, to test the script")
    return options


def plan_only(options: argparse.ArgumentParser) -> None:
    """Add the option of a script whose runs may be done elsewhere."""
    options.add_argument(
        "--plan-only", action="store_true", help="write WORK/TASK/plan.npz, and train nothing"
    )


def start(arguments: argparse.Namespace, script: str) -> Path:
    """Turn on logging, and return the run's working folder."""
    logging.basicConfig(format="%(asctime)s %(message)s", force=True)
    logging.getLogger("zoo").setLevel(logging.INFO)
    work = (arguments.work or cache_folder("training")) / (f"{script}-quick" if arguments.quick else script)
    work.mkdir(mode=0o700, parents=True, exist_ok=True)
    return work


def publish(model: Model[Any], out: Path) -> None:
    """Write the model folder and its training curves, and print the card."""
    model.save(out / model.name)
    if model.manifest.history:
        draw_history(model.manifest.history, out / f"{model.name}-curves.png")
    print(model.card)
