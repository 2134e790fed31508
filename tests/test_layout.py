"""The package's shape. `lint-imports` holds its layers."""

from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest

import zoo

JOBS = {"architecture", "pipeline", "model", "results", "data", "train", "evaluate", "plots"}
TASKS = [file.parent for file in Path(zoo.__file__).with_name("tasks").glob("*/__init__.py")]


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
def test_each_task_has_the_same_files_and_cites_its_paper(task):
    assert {file.stem for file in task.glob("*.py")} == JOBS | {"__init__"}
    assert "doi:" in (task / "architecture.py").read_text("utf-8")


def test_no_import_makes_a_cycle():
    graph = grimp.build_graph("zoo", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 100
