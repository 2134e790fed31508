import gc
import os

FIRST = (
    "test_faults",
    "test_distribute",
    "test_exports",
    "test_server",
    "test_cli",
    "test_docs",
    "test_contract",
)


def pytest_configure(config):
    if config.getoption("numprocesses") and not hasattr(config, "workerinput"):
        # This process only starts the workers. Each has a core, and its idle threads would spin on the other.
        os.environ.update(TF_NUM_INTRAOP_THREADS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    else:
        gc.disable()  # it would slow TensorFlow's import by a fifth
        config.pluginmanager.import_plugin("tests.fixtures")
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(items):
    """Long files first, so that the workers end together, and start other processes while they are small."""
    items.sort(key=lambda item: FIRST.index(item.path.stem) if item.path.stem in FIRST else len(FIRST))
