"""What the commands share: printing, arguments, and a quiet start for TensorFlow."""

import gc
import json
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

import zoo
from zoo import registry
from zoo.inference.results import Failure, Result

if TYPE_CHECKING:
    from zoo.model import Model
    from zoo.store.manifest import Figure

ModelArgument = Annotated[
    str, typer.Argument(metavar="MODEL", help="A name from `zoo list`, a model folder, or hf://owner/repo.")
]
DataArgument = Annotated[str, typer.Argument(metavar="DATA", help="A folder or a table of labelled files.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
SensitivityOption = Annotated[
    float | None, typer.Option(help="TB models: set the threshold for this sensitivity, such as 0.95.")
]
RateOption = Annotated[
    float | None,
    typer.Option(
        "--false-accept-rate", "--far", help="Face models: set the threshold for this rate, such as 0.001."
    ),
]
ServerOption = Annotated[
    str | None, typer.Option(metavar="URL", help="http://host:port or grpc://host:port.")
]
ServedNameOption = Annotated[
    str | None, typer.Option(help="On the server: NAME, NAME/labels/LABEL or NAME/versions/N.")
]
DetectorOption = Annotated[
    str | None,
    typer.Option(help="Age and face models: mtcnn or yunet. Age models also: haar, the paper's cascade."),
]
FpsOption = Annotated[
    float | None, typer.Option(help="Gait models: frames a second of walks that hold no times.")
]
CsvOption = Annotated[
    Path | None,
    typer.Option("--csv", metavar="FILE", help="Also write the answers as a table; FILE.xlsx is a workbook."),
]
OverwriteOption = Annotated[
    bool, typer.Option("--overwrite", help="Replace files that exist, instead of picking free names.")
]
GroupsOption = Annotated[
    str | None, typer.Option(metavar="0-17,18+", help="Age models: your own age groups.")
]
VoteOption = Annotated[str | None, typer.Option(help="tb-ensemble: majority or soft.")]

# Keras imports these if it can, for helpers that no command calls. That is a third of TensorFlow's start.
_KERAS_EXTRAS = ("cv2", "matplotlib", "pandas", "scipy", "sklearn")
_FEW_FILES = 16


def _visible(line: str) -> str:
    return line if line.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def _write(text: str, stream: TextIO) -> None:
    """Control characters in a user's text are shown, not obeyed."""
    shown = "\n".join(map(_visible, text.split("\n")))
    encoding = stream.encoding or "utf-8"
    print(shown.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def say(text: str) -> None:
    """Print to stdout."""
    _write(text, sys.stdout)


def warn(text: str) -> None:
    """Print to stderr."""
    _write(text, sys.stderr)


def say_json(content: dict[str, Any]) -> None:
    """Print one object on one line."""
    print(json.dumps(content), flush=True)


def say_table(rows: Sequence[Sequence[str]]) -> None:
    """Print rows in aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def say_figures(figures: Sequence["Figure"]) -> None:
    """Print figures, a line each."""
    rows = [(f.slice, f.name, f.text(), f"{f.n:,}") for f in figures]
    say_table([("examples", "figure", "value (95% interval)", "n"), *rows])


def say_result(result: Result, as_json: bool) -> bool:
    """Print an answer, or its error. Returns whether it is an answer."""
    if as_json:
        say_json(result.to_dict())
    elif isinstance(result, Failure):
        warn(f"Error: {_visible(result.error)}")
    else:
        say(f"{_visible(result.input)}: {result.describe()}")
    return not isinstance(result, Failure)


class LogHandler(logging.Handler):
    """Sends the library's messages to stderr, above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


@contextmanager
def _hidden(packages: Sequence[str]) -> Iterator[None]:
    """For now, importing these fails as if they were not installed."""
    absent: dict[str, Any] = {name: None for name in packages if name not in sys.modules}
    sys.modules.update(absent)
    try:
        yield
    finally:
        for name in absent:
            del sys.modules[name]


def start_tensorflow(brief: bool = False) -> None:
    """Import TensorFlow without its start-up messages, unless TF_CPP_MIN_LOG_LEVEL asks for them.

    A `brief` job is over before optimising its graphs would pay.
    """
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    if "tensorflow" in sys.modules or os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "0":
        return
    # Some are written by native code before it reads its log level.
    with open(os.devnull, "w") as nowhere, _hidden(_KERAS_EXTRAS):
        stderr = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        gc.disable()  # collecting among modules that will never go takes a fifth of the import
        try:
            import tensorflow
        finally:
            gc.freeze()
            gc.enable()
            os.dup2(stderr, 2)
            os.close(stderr)
    gc.set_threshold(50_000)  # tracing makes many objects, and frees few
    tensorflow.config.optimizer.set_experimental_options({"disable_meta_optimizer": brief})
    tensorflow.debugging.disable_traceback_filtering()  # it slows every op that is traced
    tensorflow.get_logger().setLevel(logging.ERROR)


@cache
def _show_once(notice: str) -> None:
    if notice:
        warn(notice)


def _is_small(file: str) -> bool:
    """Neither a folder nor a long video."""
    return os.path.isfile(file) and os.path.getsize(file) < 10_000_000


def load(model: str, files: Sequence[str] = (), **options: Any) -> "Model[Any]":
    """`zoo.load`, with a wrong name or folder refused before the wait for TensorFlow.

    `files` are all that the model will be given, if that is known.
    """
    from zoo.store.folder import read_manifest

    read_manifest(registry.locate(model))
    start_tensorflow(brief=0 < len(files) <= _FEW_FILES and all(map(_is_small, files)))
    loaded = zoo.load(model, **options)
    _show_once(loaded.notice)
    return loaded
