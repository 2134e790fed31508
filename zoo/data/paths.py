"""Finding users' files."""

import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from zoo.progress import track

P = TypeVar("P", bound=str | os.PathLike[str])


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def find_files(folder: Path, wanted: Callable[[Path], bool]) -> Iterator[Path]:
    """The wanted files below `folder`, by name. Hidden ones are passed over; links are followed.

    A sub-folder that cannot be listed is given too, so that reading it says why and the rest goes on.
    """

    def walk(here: Path, above: frozenset[Path]) -> Iterator[Path]:
        if (real := here.resolve()) in above:
            return
        try:
            names = sorted(os.listdir(here))
        except PermissionError:
            names = []
            yield here
        for path in (here / name for name in names if not _is_clutter(name)):
            try:
                mode = path.stat().st_mode
            except OSError:  # a broken link, which reading will report
                mode = stat.S_IFREG
            if stat.S_ISDIR(mode):
                yield from walk(path, above | {real})
            elif stat.S_ISREG(mode) and wanted(path):
                yield path

    return track(walk(folder, frozenset()), "Finding files")


def files_or_path(path: P, wanted: Callable[[Path], bool]) -> list[Path | P]:
    """The wanted files below a folder. Any other path, or a folder with none, stands for itself."""
    files: list[Path | P] = list(find_files(Path(path), wanted)) if os.path.isdir(path) else []
    return files or [path]
