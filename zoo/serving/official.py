"""Running the real TensorFlow Serving on a repository."""

import os
import shutil
from pathlib import Path

from zoo.errors import ServingError
from zoo.serving import repository, rules
from zoo.serving.config import POLL_SECONDS

PROGRAM = "tensorflow_model_server"
TIMEOUT_SECONDS = 300  # for one request; its own default of 30 is too short for an ensemble on a batch
FLAGS = (
    f"--model_config_file_poll_wait_seconds={POLL_SECONDS}",
    "--allow_version_labels_for_unavailable_models=true",
    f"--rest_api_timeout_in_ms={TIMEOUT_SECONDS * 1000}",
)


def find_program(host: str) -> str:
    """Where it is installed. It cannot keep to one address, so `host` must allow all."""
    if not (program := shutil.which(PROGRAM)):
        raise ServingError(
            f"{PROGRAM} is not on the PATH. Install it (https://www.tensorflow.org/tfx/serving/setup), or "
            "leave out --tensorflow-serving."
        )
    if host not in ("0.0.0.0", "::"):
        raise ServingError(
            f"{PROGRAM} listens on every interface, with no authentication. Add --host 0.0.0.0 to accept "
            "that, or run it in a container that is published on localhost."
        )
    return program


def arguments(repo: Path, port: int, rest_port: int) -> list[str]:
    """Its command line for a repository."""
    if not (entries := repository.read_config(repo).model_config_list.config):
        raise ServingError(
            f"{repo} has no models in {repository.CONFIG}. `zoo export MODEL --repo DIR` writes one."
        )
    for entry in entries:
        if not repository.is_uri(entry.base_path) and not os.path.isdir(entry.base_path):
            raise ServingError(
                f"{repository.CONFIG} puts {entry.name} at {entry.base_path}, which is not on this machine. "
                f"Mend it, or export again with --base-path {repo.resolve()}."
            )
    if fault := next(rules.faults(repo, entries), ""):
        raise ServingError(f"{PROGRAM} would reject or stall on {repo}. {fault}")
    config = repo.resolve() / repository.CONFIG
    return [f"--port={port}", f"--rest_api_port={rest_port}", f"--model_config_file={config}", *FLAGS]
