"""Finding users' files."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

P = TypeVar("P", bound=str | os.PathLike[str])


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def find_files(folder: Path, wanted: Callable[[Path], bool]) -> Iterator[Path]:
    """The wanted files below `folder`, by name. Hidden ones are passed over; links are followed."""

    def walk(here: Path, above: frozenset[Path]) -> Iterator[Path]:
        if (real := here.resolve()) in above:
            return
        for name in sorted(os.listdir(here)):
            path = here / name
            if _is_clutter(name):
                continue
            if path.is_dir():
                yield from walk(path, above | {real})
            elif (path.is_file() or not path.exists()) and wanted(path):
                yield path

    return walk(folder, frozenset())


def files_or_path(path: P, wanted: Callable[[Path], bool]) -> list[Path | P]:
    """The wanted files below a folder. Any other path, or a folder with none, stands for itself."""
    files: list[Path | P] = list(find_files(Path(path), wanted)) if os.path.isdir(path) else []
    return files or [path]
