"""Writing files and folders so that a reader sees all or nothing, and where the cache is."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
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
def staged(target: Path) -> Iterator[Path]:
    """A temporary path beside `target`. The file or folder made there becomes `target` on success.

    A file replaces a file. A folder replaces nothing but an empty folder.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    stage = target.with_name(f"{_stage_prefix(target)}{uuid.uuid4().hex[:8]}{target.suffix[:8]}")
    try:
        yield stage
        for file in filter(Path.is_file, (stage, *stage.rglob("*"))):
            with file.open("rb+") as handle:
                os.fsync(handle.fileno())
        stage.replace(target)
    finally:
        if stage.is_dir():
            shutil.rmtree(stage, ignore_errors=True)
        else:
            stage.unlink(missing_ok=True)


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
