"""`zoo evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from zoo.cli.terminal import (
    DataArgument,
    DetectorOption,
    FpsOption,
    GroupsOption,
    JsonOption,
    ModelArgument,
    RateOption,
    SensitivityOption,
    VoteOption,
    load,
    say,
    say_figures,
    say_json,
    warn,
)

app = typer.Typer()


@app.command()
def evaluate(
    model: ModelArgument,
    data: DataArgument,
    as_json: JsonOption = False,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write plots and a summary here.")
    ] = None,
    sensitivity: SensitivityOption = None,
    vote: VoteOption = None,
    rate: RateOption = None,
    detector: DetectorOption = None,
    groups: GroupsOption = None,
    fps: FpsOption = None,
) -> None:
    """Measure a model on labelled data. An input with no answer counts as wrong."""
    loaded = load(
        model,
        sensitivity=sensitivity,
        vote=vote,
        false_accept_rate=rate,
        detector=detector,
        groups=groups,
        fps=fps,
    )
    evaluation = loaded.evaluate(data, report)
    if as_json:
        say_json(evaluation.to_dict())
    else:
        say(evaluation.describe())
        say_figures(evaluation.figures)
    if report:
        warn(f"The report is {report / 'report.md'}.")
