"""`zoo convert`. It does not import TensorFlow."""

import io
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from zoo.cli.outputs import OutputNames
from zoo.cli.terminal import OverwriteOption, say, warn
from zoo.data.paths import files_or_path
from zoo.errors import InputError, ModelError

if TYPE_CHECKING:
    from zoo.tasks.expression.scans.registrar import Registrar

app = typer.Typer()

_SCANS = (".obj", ".off", ".ply", ".stl", ".xyz")  # what a folder is searched for, beside images


def _registrar(model: str) -> "Registrar":
    from zoo.registry import locate
    from zoo.store.folder import read_folder
    from zoo.tasks.expression.scans.registrar import MESH, Registrar

    manifest, files = read_folder(locate(model))
    if MESH not in files:
        raise ModelError(f"{manifest.name} has no mesh to register a scan to.")
    return Registrar(files, manifest.settings.get("full_points", 0))


def _converted(source: Path, registrar: Callable[[], "Registrar"]) -> tuple[bytes, str, str]:
    """The new file's content and ending, and what to say of it."""
    import numpy as np

    from zoo.tasks.expression.shapes.files import SUFFIXES
    from zoo.vision.files import decode_pixels, encode_png, read_file

    if source.suffix.lower() not in SUFFIXES:
        return encode_png(decode_pixels(read_file(source))), ".png", ""
    shape = registrar().open(source)
    np.save(content := io.BytesIO(), shape.points.astype(np.float32))
    note = (
        "not a raw scan: its points are unchanged"
        if shape.residual is None
        else f"residual {shape.residual:.3g}"
    )
    return content.getvalue(), ".npy", f" ({note})"


@app.command()
def convert(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, or folders to search.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the new files go.")],
    model: Annotated[str, typer.Option(help="Scans: the model whose mesh they get.")] = "expression-kasm",
    overwrite: OverwriteOption = False,
) -> None:
    """Make what a served model takes: upright PNGs with no metadata, and arrays of registered 3D scans."""
    from zoo.progress import track
    from zoo.vision.files import is_image_file

    def wanted(file: Path) -> bool:
        return file.suffix.lower() in _SCANS or is_image_file(file)

    sources = [file for path in paths for file in files_or_path(Path(path), wanted)]
    names, failed = OutputNames(out, paths, sources, overwrite), False
    registrar = cache(lambda: _registrar(model))
    for source in track(sources, "Converting"):
        try:
            content, ending, note = _converted(Path(source), registrar)
        except InputError as error:
            warn(f"Error: {source}: {error}.")
            failed = True
            continue
        target = names.write(source, ending, partial(Path.write_bytes, data=content), reuse=True)
        say(f"{source} -> {target}{note}")
    raise typer.Exit(int(failed))
