"""`zoo evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from zoo.cli.outputs import answer_sheet
from zoo.cli.terminal import (
    CsvOption,
    DataArgument,
    DetectorOption,
    FpsOption,
    GroupsOption,
    JsonOption,
    ModelArgument,
    OverwriteOption,
    RateOption,
    SensitivityOption,
    VoteOption,
    load,
    say,
    say_figures,
    say_json,
)
from zoo.metrics.report import Report

app = typer.Typer()


@app.command()
def evaluate(
    model: ModelArgument,
    data: DataArgument,
    as_json: JsonOption = False,
    table: CsvOption = None,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write plots and a summary here.")
    ] = None,
    overwrite: OverwriteOption = False,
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
    with answer_sheet(table, [data], overwrite) as record:
        evaluation = loaded.evaluate(data, Report(report, overwrite) if report else None)
        if as_json:
            say_json(evaluation.to_dict())
        else:
            say(evaluation.describe())
            say_figures(evaluation.figures)
        record(evaluation.answers)
