"""Model folders that users have published on the Hugging Face hub."""

import re
from pathlib import Path

from huggingface_hub import hf_hub_download

from zoo.errors import ModelError
from zoo.store.folder import MANIFEST, read_manifest


def _download(repo: str, name: str, revision: str | None) -> Path:
    try:
        return Path(hf_hub_download(repo, name, revision=revision))
    except Exception as error:  # the hub client raises its HTTP library's errors too
        raise ModelError(
            f"hf://{repo}: its {name} could not be downloaded from the Hugging Face hub "
            f"({type(error).__name__}). Check the name and the network. A private repository needs HF_TOKEN."
        ) from error


def published_folder(address: str) -> Path:
    """The cached copy of hf://owner/repo[@revision]: its manifest, and only the files that this lists."""
    if not (match := re.fullmatch(r"hf://(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w./-]*?))?/?", address, re.ASCII)):
        raise ModelError(
            f"A model on the hub is hf://owner/repo, or hf://owner/repo@revision; got {address!r}."
        )
    folder = _download(match[1], MANIFEST, match[2]).parent
    for name in read_manifest(folder).files:
        _download(match[1], name, folder.name)  # the folder is named after its commit
    return folder
