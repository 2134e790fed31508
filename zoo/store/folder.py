"""The model folder: a manifest, safetensors files and a card. It holds no code."""

import hashlib
import json
import os
from pathlib import Path

from pydantic import ValidationError

from zoo.errors import ModelError
from zoo.store.card import render_card
from zoo.store.manifest import FORMAT_VERSION, Identity, Manifest
from zoo.store.migrations import migrate
from zoo.store.staging import PARTIAL, cache_folder, staged, staged_folder

PRETRAINED = Path(__file__).parents[1] / "pretrained"
MANIFEST = "manifest.json"
CARD = "README.md"
WEIGHTS = "weights.safetensors"
SEEN = "seen.safetensors"
GALLERY = "gallery_"  # starts the name of each file of enrolled people's data


def checksums(files: dict[str, bytes]) -> dict[str, str]:
    """The SHA-256 of each file's content."""
    return {name: hashlib.sha256(content).hexdigest() for name, content in sorted(files.items())}


def _read(file: Path, most: int) -> bytes:
    """A file of a model folder. A link may lead only inside it or, in the hub's cache, to its blobs."""
    folder = file.parent.resolve()
    inside = [folder, folder.parents[1] / "blobs"] if folder.parent.name == "snapshots" else [folder]
    if not any(map(file.resolve().is_relative_to, inside)):
        raise ModelError(f"{file} is a link that leaves the model's folder. Put the file itself there.")
    if file.stat().st_size > most:
        raise ModelError(f"{file} is larger than {most // 10**6:,} MB, so it is not part of a model.")
    return file.read_bytes()


def read_manifest(folder: Path) -> Manifest:
    """The folder's manifest, checked."""
    file = folder / MANIFEST
    if not file.is_file():
        raise ModelError(f"{folder} is not a model folder: it has no {MANIFEST}.")
    try:
        content = json.loads(_read(file, 20_000_000))
        if content["format_version"] > FORMAT_VERSION:
            raise ModelError(
                f"{folder} has format version {content['format_version']}, and this soma-zoo reads up to "
                f"{FORMAT_VERSION}. Upgrade soma-zoo."
            )
        return Manifest.model_validate(migrate(content))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise ModelError(f"{file} is damaged: {place}: {first['msg']}. Copy the folder again.") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ModelError(
            f"{file} is damaged, or is not a soma-zoo manifest. Copy the folder again."
        ) from error


def _content(folder: Path, name: str, digest: str | None) -> bytes:
    """A file's bytes. Pretrained models store what they share once, so it may be in a sibling."""
    if (folder / name).is_file():
        return _read(folder / name, 4_000_000_000)
    for sibling in (file.parent for file in PRETRAINED.glob(f"*/{MANIFEST}")):
        for other, other_digest in read_manifest(sibling).files.items():
            if other_digest == digest and (sibling / other).is_file():
                return (sibling / other).read_bytes()
    return b""


def read_folder(folder: Path) -> tuple[Manifest, dict[str, bytes]]:
    """The manifest and the files that it lists, each checked against its checksum."""
    manifest = read_manifest(folder)
    files = {
        name: _content(folder, name, manifest.files.get(name)) for name in {WEIGHTS, SEEN, *manifest.files}
    }
    for name, digest in checksums(files).items():
        if digest != manifest.files.get(name):
            raise ModelError(
                f"{folder / name} is missing or does not match its checksum. Copy the folder again, or "
                "reinstall soma-zoo if the model came with it."
            )
    return manifest, files


def require_free(folder: Path) -> None:
    """Raise unless a model folder can be written at this path without replacing anything."""
    if os.path.lexists(folder) and not (folder.is_dir() and not any(folder.iterdir())):
        raise ModelError(f"{folder} already exists, and is never overwritten. Name a new folder.")
    parent = next(parent for parent in folder.absolute().parents if parent.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise ModelError(f"{folder} cannot be made: {parent} is not a folder that you can write to.")


def _documents(manifest: Manifest) -> dict[str, bytes]:
    return {
        MANIFEST: f"{manifest.model_dump_json(indent=1)}\n".encode(),
        CARD: render_card(manifest).encode(),
    }


def write_folder(folder: Path, manifest: Manifest, files: dict[str, bytes]) -> None:
    """Write a new model folder, whole or not at all."""
    require_free(folder)
    with staged_folder(folder.resolve(), manifest.personal) as stage:
        for name, content in {**files, **_documents(manifest)}.items():
            (stage / name).write_bytes(content)


def update_folder(
    folder: Path, expected: Identity | None, manifest: Manifest, files: dict[str, bytes]
) -> None:
    """Bring a gallery's folder from the state `expected` to a new one.

    A changed file has a new name, so the folder is whole at every moment: the manifest is the switch.
    """
    from filelock import FileLock

    with FileLock(cache_folder("locks") / hashlib.sha256(bytes(folder.resolve())).hexdigest()[:24]):
        old = read_manifest(folder)
        if not old.enrolment or not expected or old.identity.checksum != expected.checksum:
            raise ModelError(f"{folder} is not the gallery that this one came from, or has changed since.")
        if any(manifest.files.get(name, digest) != digest for name, digest in old.files.items()):
            raise ModelError(f"The weights are no longer those in {folder}. Save to a new folder.")
        new = {name: content for name, content in files.items() if name not in old.files}
        for name, content in {**new, **_documents(manifest)}.items():
            with staged(folder / name) as stage:
                stage.touch(0o600)
                stage.write_bytes(content)
        for stale in (*folder.glob(f"{GALLERY}*.safetensors"), *folder.glob(f"{PARTIAL}*")):
            if stale.name not in files:
                stale.unlink()
