import shutil

import pytest

from tests.serving.doubler import Doubler
from zoo.serving import config, repository


@pytest.fixture(autouse=True)
def _no_wait(monkeypatch):
    """Tests have their servers read the config when they choose."""
    monkeypatch.setattr(config, "SETTLE_SECONDS", 0)


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """Version folders whose y is x times 2, 3 and 4."""
    repo = tmp_path_factory.mktemp("doublers")
    return {factor: Doubler(factor).export(repo) for factor in (2, 3, 4)}


@pytest.fixture
def add(exported, tmp_path):
    """What an export does to the repository `tmp_path`, without the time that it takes."""

    def add(factor=2, name="two", base_path=None):
        editor = config.Editor(tmp_path)
        editor.hold_labelled(name)
        version = repository.next_version(tmp_path / name)
        shutil.copytree(exported[factor], stage := tmp_path / name / "stage")
        repository.record_version(tmp_path / name, version)
        stage.rename(tmp_path / name / str(version))
        editor.register(name, version, base_path)
        return version

    return add
