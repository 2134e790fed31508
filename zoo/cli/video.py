"""The video half of `zoo predict`."""

import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Protocol, runtime_checkable

import typer

from zoo.cli.outputs import OutputNames
from zoo.cli.terminal import say_result
from zoo.errors import InputError, ZooError
from zoo.inference.results import Failure, Result
from zoo.store.manifest import Manifest

if TYPE_CHECKING:
    from zoo.vision.video import Camera
    from zoo.vision.watching import Watching

CameraOption = Annotated[
    str | None,
    typer.Option(metavar="NUMBER|URL", help="Video: watch this camera until Ctrl-C."),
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


@runtime_checkable
class Watcher(Protocol):
    """A model that can follow faces through a video."""

    manifest: Manifest

    @property
    def watches_video(self) -> bool:
        """Whether it can as it stands. A face model needs people enrolled."""

    def watch(self, source: "str | Camera", **options: Any) -> "Watching[Any]":
        """The results, frame by frame."""


def watcher(model: object) -> Watcher | None:
    """The model, if it says that it can watch a video."""
    return model if isinstance(model, Watcher) and model.watches_video else None


def parse_region(text: str | None) -> list[float] | None:
    """The numbers of --region."""
    try:
        return None if text is None else [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise ZooError(f"--region is four numbers, X0,Y0,X1,Y1; got {text!r}.") from None


class VideoFiles:
    """Where each video's annotated copy and crops go. Only `overwrite` replaces a file, never an input."""

    def __init__(
        self,
        out: Path | None,
        crops: Path | None,
        given: list[str],
        videos: int,
        sources: Sequence[object] = (),
        overwrite: bool = False,
    ) -> None:
        from zoo.vision.recording import CODECS

        self._single = out if out and out.suffix.lower() in CODECS and not out.is_dir() else None
        if self._single and videos > 1:
            raise ZooError(f"--out {out} names one file, and there are {videos} videos. Name a folder.")
        if self._single:
            self._copies: OutputNames | None = OutputNames(self._single.parent, [], sources, overwrite)
        else:
            self._copies = OutputNames(out, given, sources, overwrite) if out else None
        self._crops = OutputNames(crops, given, sources) if crops else None

    def of(self, name: str) -> dict[str, Path | None]:
        """The `out` and `crops` of one video."""
        copy = (self._single, self._single.suffix) if self._single else (name, ".annotated.mp4")
        return {
            "out": self._copies.next(*copy) if self._copies else None,
            "crops": self._crops.next(name, "") if self._crops else None,
        }


def watch(
    model: Watcher,
    source: "str | Camera",
    as_json: bool,
    options: dict[str, Any],
    keep: Callable[[Result], object] | None = None,
) -> bool:
    """Print what is seen in one video, and return whether it was whole. Ctrl-C gives the counts first.

    `keep` gets what belongs in a table: each frame's result, and a failure.
    """
    from zoo.progress import track
    from zoo.vision.watching import FrameResult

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
            if keep and isinstance(result, FrameResult):
                keep(result)
    except InputError as error:
        failure = Failure(str(source), model.manifest.identity, str(error))
        if keep:
            keep(failure)
        return say_result(failure, as_json)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if signals and isinstance(source, str):  # for a camera, this is the usual end
        raise typer.Exit(128 + signals[0])
    return True
