import os


def pytest_configure(config):
    if config.getoption("numprocesses") and not hasattr(config, "workerinput"):
        # This process only starts the workers. Each has a core, and its idle threads would spin on the other.
        os.environ.update(TF_NUM_INTRAOP_THREADS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    else:
        config.pluginmanager.import_plugin("tests.fixtures")
