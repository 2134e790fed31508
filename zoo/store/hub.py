"""Downloads from the Hugging Face hub: users' model folders, and others' weights at a pinned checksum."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from zoo.errors import ModelError
from zoo.store.folder import MANIFEST, read_manifest


def download(
    repo: str,
    name: str,
    revision: str | None = None,
    advice: str = "Check the name and the network. A private repository needs HF_TOKEN.",
) -> Path:
    """The cached copy of one file. `advice` ends the error if there is none."""
    import huggingface_hub

    try:
        return Path(huggingface_hub.hf_hub_download(repo, name, revision=revision))
    except Exception as error:  # the hub client raises its HTTP library's errors too
        raise ModelError(
            f"hf://{repo}: its {name} could not be downloaded from the Hugging Face hub "
            f"({type(error).__name__}). {advice}"
        ) from error


@dataclass(frozen=True)
class PinnedFile:
    """A file on its makers' hub page. In the folder `ZOO_BACKBONES` it is called `local_name`, or `name`."""

    repo: str
    name: str
    sha256: str
    revision: str | None = None
    local_name: str = ""

    def fetch(self) -> Path:
        """The checked file, from `ZOO_BACKBONES` if it is there, or else from the hub."""
        folder, local_name = os.environ.get("ZOO_BACKBONES"), self.local_name or self.name
        file = Path(folder or "", local_name)
        if not folder or not file.is_file():
            advice = f"Check the network, or set ZOO_BACKBONES to a folder that holds it as {local_name}."
            file = download(self.repo, self.name, self.revision, advice)
        with file.open("rb") as content:
            if hashlib.file_digest(content, "sha256").hexdigest() != self.sha256:
                raise ModelError(
                    f"{file.resolve()} is damaged, or is not {self.repo}'s {self.name}. Delete it and try "
                    "again."
                )
        return file


def published_folder(address: str) -> Path:
    """The cached copy of hf://owner/repo[@revision]: its manifest, and only the files that this lists."""
    if not (match := re.fullmatch(r"hf://(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w./-]*?))?/?", address, re.ASCII)):
        raise ModelError(
            f"A model on the hub is hf://owner/repo, or hf://owner/repo@revision; got {address!r}."
        )
    folder = download(match[1], MANIFEST, match[2]).parent
    for name in read_manifest(folder).files:
        download(match[1], name, folder.name)  # the folder is named after its commit
    return folder
