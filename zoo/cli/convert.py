"""`zoo convert`. It does not import TensorFlow."""

from pathlib import Path
from typing import Annotated

import typer

from zoo.cli.outputs import OutputNames
from zoo.cli.terminal import say, warn
from zoo.data.paths import files_or_path
from zoo.errors import InputError
from zoo.store.staging import staged

app = typer.Typer()


@app.command()
def convert(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, or folders to search.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the PNGs go. No file is overwritten.")],
) -> None:
    """Write DICOM, TIFF, HEIC and other images as upright PNGs with no metadata, for a served model."""
    from zoo.progress import track
    from zoo.vision.files import decode_pixels, encode_png, is_image_file, read_file

    sources = [file for path in paths for file in files_or_path(Path(path), is_image_file)]
    names, failed = OutputNames(out, paths, []), False
    for source in track(sources, "Converting"):
        try:
            png = encode_png(decode_pixels(read_file(source)))
        except InputError as error:
            warn(f"Error: {source}: {error}.")
            failed = True
            continue
        target = names.next(source, ".png")
        while target.exists() and not (target.is_file() and target.read_bytes() == png):
            target = names.next(source, ".png")
        with staged(target) as stage:
            stage.write_bytes(png)
        say(f"{source} -> {target}")
    raise typer.Exit(int(failed))
