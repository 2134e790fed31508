"""Writing files and folders so that a reader sees all or nothing, and where the cache is."""

import filecmp
import hashlib
import itertools
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL = ".partial-"


def cache_folder(*parts: str) -> Path:
    """A folder under the owner-only cache: `ZOO_CACHE`, or `soma-zoo` in the user's cache."""
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    root = Path(os.environ.get("ZOO_CACHE") or base / "soma-zoo")
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = root.joinpath(*parts)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def _stage_prefix(target: Path) -> str:
    return f"{PARTIAL}{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:6]}"


@contextmanager
def _stage(target: Path) -> Iterator[Path]:
    """A temporary path beside `target`, with its suffix. Whatever is left there is deleted."""
    target.parent.mkdir(parents=True, exist_ok=True)
    stage = target.with_name(f"{_stage_prefix(target)}{uuid.uuid4().hex[:8]}{target.suffix[:8]}")
    try:
        yield stage
    finally:
        if stage.is_dir():
            shutil.rmtree(stage, ignore_errors=True)
        else:
            stage.unlink(missing_ok=True)


def _flush(stage: Path) -> None:
    for file in filter(Path.is_file, (stage, *stage.rglob("*"))):
        with file.open("rb+") as handle:
            os.fsync(handle.fileno())


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A temporary path beside `target`. The file or folder made there becomes `target` on success.

    A file replaces a file. A folder replaces nothing but an empty folder.
    """
    with _stage(target) as stage:
        yield stage
        _flush(stage)
        stage.replace(target)


def numbered(target: Path, ending: str | None = None) -> Iterator[Path]:
    """`a.png`, `a-2.png`, `a-3.png` and so on. The number goes before `ending`, by default the suffix."""
    ending = target.suffix if ending is None else ending
    stem = target.name.removesuffix(ending)
    yield target
    yield from (target.with_name(f"{stem}-{number}{ending}") for number in itertools.count(2))


def claim(stage: Path, target: Path) -> bool:
    """Give a finished file or folder the name `target`, unless something has that name."""
    try:
        os.link(stage, target)  # unlike a rename, it fails if another process has just taken the name
    except OSError:  # also for a folder, and on a disk without hard links
        if os.path.lexists(target):
            return False
        stage.rename(target)
    return True


def write_new(
    targets: Iterable[Path],
    write: Callable[[Path], object],
    overwrite: bool = False,
    reuse: bool = False,
) -> Path:
    """Write a file under a temporary name, and give it the first free name of `targets`.

    Args:
        targets: Endless names in one folder, such as `numbered(path)`.
        write: Makes the file at the path that it is given, which has the target's suffix.
        overwrite: Whether a file may be replaced. A folder never is.
        reuse: Whether a file that has the very same content already will do.

    Returns:
        The name that the file got.
    """
    names = iter(targets)
    with _stage(target := next(names)) as stage:
        write(stage)
        _flush(stage)
        while not claim(stage, target):
            if overwrite and not target.is_dir():
                return stage.replace(target)
            if reuse and target.is_file() and filecmp.cmp(stage, target, shallow=False):
                break
            target = next(names)
    return target


@contextmanager
def staged_folder(target: Path, private: bool) -> Iterator[Path]:
    """An empty folder that becomes `target` on success. If `private`, only its owner can read in it."""
    with staged(target) as stage:
        stage.mkdir(0o700 if private else 0o777)
        yield stage
        for path in stage.rglob("*") if private else ():
            path.chmod(0o700 if path.is_dir() else 0o600)
    for killed in target.parent.glob(f"{_stage_prefix(target)}*"):  # what earlier tries left
        shutil.rmtree(killed, ignore_errors=True)
