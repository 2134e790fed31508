"""`zoo cluster`."""

from pathlib import Path
from typing import Annotated

import typer

from zoo.cli.terminal import DetectorOption, JsonOption, ModelArgument, load, say, say_result, say_table, warn
from zoo.errors import ModelError
from zoo.inference.results import Failure
from zoo.store.folder import require_free

app = typer.Typer()

_SHOWN = 20  # clusters


@app.command()
def cluster(
    model: ModelArgument,
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Photos, or folders to search.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A new folder, for contact sheets and a table that `enroll` takes."),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="The mean score at which clusters join. A higher one splits more.")
    ] = None,
    as_json: JsonOption = False,
    detector: DetectorOption = None,
) -> None:
    """Group the faces in photos by person. A bad file does not stop the rest; the exit status is then 1."""
    if out:
        require_free(out)
    loaded = load(model, detector=detector)
    from zoo.tasks.face.model import FaceEmbed

    if not isinstance(loaded, FaceEmbed):
        raise ModelError(f"{loaded.name} cannot group faces; face-sface and face-embed do.")
    clustering = loaded.cluster(paths, threshold)
    failures = [photo for photo in clustering.photos if isinstance(photo, Failure)]
    for result in clustering.photos if as_json else failures:
        say_result(result, as_json)
    tell = warn if as_json else say
    if not as_json and (largest := clustering.clusters[:_SHOWN]):
        rows = [(str(number), f"{len(faces):,}", faces[0].input) for number, faces in enumerate(largest, 1)]
        say_table([("cluster", "faces", "most typical photo"), *rows])
    tell(clustering.describe())
    if out and clustering.clusters:
        table = clustering.write(out)
        tell(f"Look through the sheets in {out}, and type names into the column `person` of {table.name}.")
        tell(f"Then: zoo enroll {model} {table} --out NEW_FOLDER")
    elif out:
        tell(f"With no faces, {out} was not made.")
    raise typer.Exit(int(bool(failures)))
