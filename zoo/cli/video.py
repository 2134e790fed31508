"""The video half of `zoo predict`."""

import itertools
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from zoo.cli.outputs import OutputNames
from zoo.cli.terminal import say_result
from zoo.errors import InputError, ZooError
from zoo.inference.results import Failure, Result

if TYPE_CHECKING:
    from zoo.tasks.age.model import AgeModel
    from zoo.vision.video import Camera

CameraOption = Annotated[
    str | None, typer.Option(metavar="NUMBER|URL", help="Age models: watch this camera until Ctrl-C.")
]
RegionOption = Annotated[
    str | None,
    typer.Option(metavar="X0,Y0,X1,Y1", help="Video: only faces here, in pixels or in shares of the frame."),
]
ChildOption = Annotated[int | None, typer.Option(help="Video: the oldest age of a child. By default 10.")]
OlderOption = Annotated[
    int | None, typer.Option(help="Video: the youngest age of an older person. By default 55.")
]
IntervalOption = Annotated[float | None, typer.Option(help="Video: seconds between counts. By default 60.")]
CropsOption = Annotated[Path | None, typer.Option(metavar="DIR", help="Video: store each track's best face.")]


def parse_region(text: str | None) -> list[float] | None:
    """The numbers of --region."""
    try:
        return None if text is None else [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise ZooError(f"--region is four numbers, X0,Y0,X1,Y1; got {text!r}.") from None


class VideoFiles:
    """Where each video's annotated copy and crops go. Nothing that exists is overwritten."""

    def __init__(self, out: Path | None, crops: Path | None, given: list[str], videos: int) -> None:
        from zoo.tasks.age.video.recording import CODECS

        self._single = out if out and out.suffix.lower() in CODECS and not out.is_dir() else None
        if self._single and (videos > 1 or self._single.exists()):
            raise ZooError(
                f"--out {out} must be a folder or, for a single video, a file that does not exist yet."
            )
        self._copies = OutputNames(out, given, []) if out and not self._single else None
        self._crops = OutputNames(crops, given, []) if crops else None

    def of(self, name: str) -> dict[str, Path | None]:
        """The `out` and `crops` of one video."""

        def free(names: OutputNames | None, ending: str) -> Path | None:
            if names is None:
                return None
            return next(path for _ in itertools.count() if not (path := names.next(name, ending)).exists())

        return {"out": self._single or free(self._copies, ".annotated.mp4"), "crops": free(self._crops, "")}


def watch(model: "AgeModel", source: "str | Camera", as_json: bool, options: dict[str, Any]) -> bool:
    """Print what is seen in one video, and return whether it was whole. Ctrl-C gives the counts first."""
    from zoo.progress import track
    from zoo.tasks.age.video.results import FrameResult

    watching, signals = model.watch(source, **options), []

    def stop(number: int, _: object) -> None:
        signals.append(number)
        watching.stop()

    handlers = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    results: Iterator[Result] = iter(watching)
    try:
        for result in results if sys.stdout.isatty() else track(results, "Watching"):
            if as_json or not isinstance(result, FrameResult):
                say_result(result, as_json)
    except InputError as error:
        return say_result(Failure(str(source), model.manifest.identity, str(error)), as_json)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if signals and isinstance(source, str):  # for a camera, this is the usual end
        raise typer.Exit(128 + signals[0])
    return True
