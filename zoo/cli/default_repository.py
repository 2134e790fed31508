"""The repository that `zoo serve` uses when it is given none."""

import hashlib
import logging
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

import zoo
from zoo.registry import offline_models
from zoo.serving.repository import read_config
from zoo.store.staging import cache_folder

log = logging.getLogger(__name__)


def default_repository() -> Path:
    """The offline models, exported to the cache once for each state of the code and the weights."""
    package = Path(zoo.__file__).parent
    digest = hashlib.sha256(version("tensorflow").encode())
    for file in sorted([*package.rglob("*.py"), *package.rglob("manifest.json")]):
        digest.update(file.read_bytes())
    repo = cache_folder("repositories", digest.hexdigest()[:16])
    with FileLock(cache_folder("locks") / repo.name):
        exported = {entry.name for entry in read_config(repo).model_config_list.config}
        for name in offline_models():
            if name not in exported:
                log.info("Exporting %s to %s.", name, repo)
                zoo.load(name).export(repo)
    return repo
