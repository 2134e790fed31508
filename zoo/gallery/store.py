"""The templates of enrolled people. They are biometric data, and hold no picture or file name."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from zoo.data.examples import name_key
from zoo.errors import ModelError
from zoo.gallery.metric import person_means
from zoo.store.folder import GALLERY


def gallery_file(kind: str, content: bytes) -> dict[str, bytes]:
    """A file of enrolled people's data, by a name that changes with its content."""
    return {f"{GALLERY}{kind}_{hashlib.sha256(content).hexdigest()[:12]}.safetensors": content}


def find_file(files: dict[str, bytes], kind: str) -> bytes:
    """The content of a model's `gallery_file` of this kind, or nothing."""
    return next((content for name, content in files.items() if name.startswith(f"{GALLERY}{kind}_")), b"")


@dataclass(frozen=True)
class Gallery:
    """One template for each enrolled file."""

    owners: Sequence[str]
    templates: np.ndarray  # (n, width)
    prints: np.ndarray  # (n,): each file's fingerprint

    @cached_property
    def names(self) -> list[str]:
        """The people, in order."""
        return sorted(set(self.owners))

    @cached_property
    def people(self) -> np.ndarray:
        """Each template's place in `names`."""
        places = {name: place for place, name in enumerate(self.names)}
        return np.array([places[owner] for owner in self.owners], int)

    @cached_property
    def counts(self) -> np.ndarray:
        """How many templates each person has."""
        return np.bincount(self.people)

    @cached_property
    def means(self) -> np.ndarray:
        """Each person's mean template."""
        return person_means(self.templates, self.people)

    def take(self, rows: np.ndarray) -> Self:
        """The gallery of these rows."""
        return type(self)([self.owners[row] for row in rows], self.templates[rows], self.prints[rows])

    def without(self, names: Collection[str]) -> Self:
        """The gallery less these people, all of whom must be in it."""
        keys = np.array([name_key(owner) for owner in self.owners], object)
        if unknown := [name for name in names if name_key(name) not in keys]:
            raise ModelError(f"No one named {unknown[0]!r} is enrolled, so nothing was changed.")
        return self.take(np.flatnonzero(~np.isin(keys, [name_key(name) for name in names])))

    def joined(self, other: Self) -> Self:
        """Both galleries. A person keeps the first spelling of their name."""
        if not len(self.owners):
            return other
        spelling = {name_key(name): name for name in self.names}
        owners = [*self.owners, *(spelling.get(name_key(owner), owner) for owner in other.owners)]
        templates = np.concatenate([self.templates, other.templates])
        return type(self)(owners, templates, np.concatenate([self.prints, other.prints]))

    def pack(self) -> dict[str, bytes]:
        """The gallery's file."""
        owners = np.frombuffer(json.dumps(list(self.owners)).encode(), np.uint8)
        return gallery_file(
            "templates", save({"owners": owners, "templates": self.templates, "prints": self.prints})
        )

    @classmethod
    def unpack(cls, files: dict[str, bytes]) -> Self:
        """The gallery among a model's files, or an empty one."""
        if not (content := find_file(files, "templates")):
            return cls([], np.zeros((0, 0), np.float32), np.zeros(0, np.uint64))
        try:
            tensors = load(content)
            return cls(json.loads(tensors["owners"].tobytes()), tensors["templates"], tensors["prints"])
        except (SafetensorError, KeyError, ValueError) as error:
            raise ModelError("The model's gallery file is not a gallery.") from error
