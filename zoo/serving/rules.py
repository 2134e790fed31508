"""What TensorFlow Serving rejects in a config, or stalls on. None of this needs TensorFlow.

The rules are those of its model_servers/server_core.cc and file_system_storage_path_source.cc.
"""

import codecs
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from tensorflow_serving.config.model_server_config_pb2 import TENSORFLOW, ModelConfig

from zoo.serving import repository
from zoo.serving.repository import CONFIG

PLATFORM = "tensorflow"


def rejections(repo: Path, entries: Sequence[ModelConfig]) -> Iterator[str]:
    """Why TensorFlow Serving would reject this config whole, whatever is on disk."""
    if (repo / CONFIG).read_bytes().startswith(codecs.BOM_UTF8):
        yield f"{CONFIG} starts with a byte order mark. Save it as plain UTF-8."
    for name, count in Counter(entry.name for entry in entries).items():
        if count > 1:
            yield f"{name} is listed {count} times. Keep one entry."
    for entry in entries:
        if not repository.is_absolute(entry.base_path):
            yield f"{entry.name} needs an absolute base_path; it has {entry.base_path!r}."
        if (entry.model_platform, entry.model_type) not in ((PLATFORM, 0), ("", TENSORFLOW)):
            yield f'{entry.name} needs model_platform: "{PLATFORM}", and no model_type.'


def nothing_to_load(repo: Path, entry: ModelConfig) -> str:
    """Why an entry has no version to load, if it has none. TensorFlow Serving waits for one without end."""
    if not (folder := repository.model_folder(repo, entry)):
        return (
            f"{entry.name} has no folder, in {repo} or at {entry.base_path}. One missing base_path stops "
            "TensorFlow Serving from loading any model's versions. Export it again, or remove its entry."
        )
    if not (present := repository.versions(folder)):
        return f"{entry.name} has no version in {folder}. Export it again, or remove its entry."
    if not repository.wanted_versions(entry, present):
        return f"{entry.name}'s model_version_policy names none of its versions, {present}."
    return ""


def _misplaced(repo: Path, entries: Sequence[ModelConfig]) -> Iterator[str]:
    """Base paths that cannot all be this repository's, as one server sees it."""
    residents = repository.residents(repo, entries)
    for entry in entries:
        if entry not in residents and repository.is_absolute(entry.base_path):
            folder = repository.model_folder(repo, entry)
            if folder == repo / entry.name and folder != Path(entry.base_path):
                yield f"{entry.name} is in {folder}, but its base_path is {entry.base_path}."
    paths = [entry for entry in residents if not repository.is_uri(entry.base_path)]
    here = [entry for entry in paths if os.path.isdir(entry.base_path)]
    bases = {repository.split_base_path(entry)[0] for entry in paths}
    if len(here) < len(paths) and (here or len(bases) > 1):
        places = ", ".join(f"{entry.name} at {entry.base_path}" for entry in paths)
        yield (
            f"{CONFIG} puts {places}. No one server finds them all, and a base_path that it cannot find "
            "stalls every model. Export with --base-path to set them all."
        )


def _label_faults(entry: ModelConfig, present: Sequence[int]) -> Iterator[str]:
    for label, number in sorted(entry.version_labels.items()):
        where = f"{entry.name}/labels/{label}"
        if not repository.LABEL.fullmatch(label):
            yield f"{where}: a label has only letters, digits and '_'."
        elif number not in present:
            yield f"{where} is version {number}, which has no folder. `zoo promote` or `zoo prune` mends it."
        elif number not in repository.wanted_versions(entry, present):
            yield (
                f"{where} is version {number}, which the model_version_policy does not load. `zoo promote` "
                "or `zoo prune` mends it."
            )


def faults(repo: Path, entries: Sequence[ModelConfig]) -> Iterator[str]:
    """All that the config and the folders' names show. Models at a URI are taken on trust."""
    yield from rejections(repo, entries)
    yield from _misplaced(repo, entries)
    for entry in entries:
        folder = repository.model_folder(repo, entry)
        if (folder or not repository.is_uri(entry.base_path)) and (cause := nothing_to_load(repo, entry)):
            yield cause
        if folder:
            yield from _label_faults(entry, repository.versions(folder))
