"""The files that a command writes. None replaces a file without --overwrite, and none is left half made."""

import json
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from zoo.cli.terminal import warn
from zoo.data.sheets import plain_value, write_sheet
from zoo.errors import ZooError
from zoo.inference.results import Result
from zoo.store.staging import numbered, write_new

_LONGEST_STEM = 220  # bytes; most disks allow a name 255

Record = Callable[[Iterable[dict[str, Any]]], None]  # adds rows to a table


def _key(path: str | Path) -> str:
    return os.path.realpath(path).casefold()


def report_renamed(wanted: Path, target: Path) -> None:
    """Say so if an output did not get the name that the user would look for."""
    if target != wanted:
        warn(f"{wanted} is taken, so this one is {target}.")


class OutputNames:
    """Gives each input its own file in a folder: a second `a.png` becomes `a-2.png`, and that is reported.

    Args:
        folder: Where the files go.
        given: The paths on the command line. Sub-folders of a folder among them are kept.
        inputs: Files that are never replaced, even under `overwrite`. Nor is an earlier output of this run.
        overwrite: Whether a file that was there before the run is replaced.
    """

    def __init__(
        self, folder: Path, given: Sequence[str], inputs: Sequence[object], overwrite: bool = False
    ) -> None:
        self._folder, self._inputs, self._overwrite = folder, inputs, overwrite
        self._roots = {Path(path) for path in given if os.path.isdir(path)}
        self._taken: set[str] = set()
        self._numbering: dict[str, Iterator[Path]] = {}  # of the names that have come twice
        folder.mkdir(parents=True, exist_ok=True)

    @cached_property
    def _protected(self) -> set[str]:
        return {_key(path) for path in self._inputs if isinstance(path, str | Path)}

    def _wanted(self, source: str | Path, ending: str) -> Path:
        path = Path(source)
        inside = (path.relative_to(root) for root in reversed(path.parents) if root in self._roots)
        relative = next((inner for inner in inside if ".." not in inner.parts), Path(path.name))
        # A DICOM file is often named by a dotted number, whose last part is no suffix.
        stem = relative.name if relative.suffix[1:].isdigit() else relative.stem
        while len(os.fsencode(stem)) > _LONGEST_STEM:
            stem = stem[:-1]
        return self._folder / relative.with_name(stem + ending)

    def _unused(self, wanted: Path, ending: str) -> Iterator[Path]:
        names = numbered(wanted, ending)
        if _key(wanted) in self._taken:
            names = self._numbering.setdefault(str(wanted), names)
        while True:
            key = _key(target := next(names))
            if key not in self._taken and not (self._overwrite and key in self._protected):
                self._taken.add(key)
                yield target

    def next(self, source: str | Path, ending: str) -> Path:
        """The path for an output that its maker stages itself, such as a video or a folder of crops."""
        wanted = self._wanted(source, ending)
        names = self._unused(wanted, ending)
        target = next(n for n in names if not os.path.lexists(n) or (self._overwrite and n.is_file()))
        target.parent.mkdir(parents=True, exist_ok=True)
        report_renamed(wanted, target)
        return target

    def write(
        self, source: str | Path, ending: str, write: Callable[[Path], object], reuse: bool = False
    ) -> Path:
        """Have `write` make the file for `source` under a temporary name, and return the name that it gets.

        With `reuse`, a file that has the very same content already is not written a second time.
        """
        return self.write_as(self._wanted(source, ending), ending, write, reuse)

    def write_as(
        self, wanted: Path, ending: str, write: Callable[[Path], object], reuse: bool = False
    ) -> Path:
        """Like `write`, for a file that the user has named."""
        target = write_new(self._unused(wanted, ending), write, self._overwrite, reuse)
        report_renamed(wanted, target)
        return target


def rows_of(result: Result) -> Iterator[dict[str, Any]]:
    """A result's rows, which cost nothing unless a table reads them."""
    yield from result.to_rows()


@contextmanager
def answer_sheet(file: Path | None, inputs: Sequence[object], overwrite: bool) -> Iterator[Record]:
    """The table of --csv: a function that adds rows. The file appears when all are in.

    The columns are known only then, so the rows wait on the disk, and memory stays flat.
    """
    if file is None:
        yield lambda _: None
        return
    if file.exists() and not file.is_file():
        raise ZooError(f"--csv names a file to write, and {file} is not one.")
    names, columns = OutputNames(file.parent, [], inputs, overwrite), dict[str, None]()
    with tempfile.TemporaryFile("w+", dir=file.parent) as waiting:

        def add(rows: Iterable[dict[str, Any]]) -> None:
            for row in rows:
                columns.update(dict.fromkeys(row))
                print(json.dumps(row, default=plain_value), file=waiting)

        yield add
        waiting.seek(0)
        header = [*(column for column in columns if column != "error"), "error"]
        names.write_as(file, file.suffix, lambda stage: write_sheet(stage, header, map(json.loads, waiting)))
