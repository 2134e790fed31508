"""The manual: its figures, its links, and its examples, which run on files made here."""

import json
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import typer

from tests import tiny
from tests.age.test_video import clip, scene
from tests.face import onnx_models
from tests.support import PORTRAIT, face, film, loaded, write
from zoo import registry
from zoo.cli import app
from zoo.serving.server import Server
from zoo.store.folder import read_manifest
from zoo.tasks.gait.skeletons.simulate import simulated_walk

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCKS = {page.name: re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.DOTALL) for page in PAGES}


@pytest.mark.parametrize("name", registry.MODELS)
def test_the_readme_has_the_measured_headline(name):
    (row,) = (
        line for line in (ROOT / "README.md").read_text().splitlines() if line.startswith(f"| [`{name}`]")
    )
    headline = read_manifest(registry.locate(name)).headline
    assert f"{headline.name} {headline.text()}" in row


def test_no_link_is_broken():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    ]
    assert len(links) > 20 and not [link for page, link in links if not (page.parent / link).exists()]


def commands(block):
    """A shell block's commands, each on one line."""
    return re.sub(r"\\\n|(?<=\|)\n", " ", block).splitlines()


def make_files(folder, text):
    """The files and folders that a page's examples name."""

    def people(path, names, seeds):
        for seed in seeds:
            write(path / names[seed % len(names)] / f"{seed}.png", face(seed))

    makers = {
        **dict.fromkeys(
            ("photo.jpg", "party.jpg", "a.jpg", "b.jpg"), lambda path: shutil.copy(PORTRAIT, path)
        ),
        **dict.fromkeys(("street/", "my-faces/"), tiny.ages),
        "clip.mp4": lambda path: clip(path, [scene((face(0, 100), 50, 90))] * 5, "mp4v"),
        "films/": lambda path: write(path / "a.png", film()),
        "clinic/": tiny.films,
        "pairs.csv": lambda path: write(path, "a,b\na.jpg,b.jpg\n"),
        "people/": lambda path: people(path, ["Ann", "Bo", "Cy", "Di", "Ed"], range(1, 11)),
        "newcomers/": lambda path: people(path, ["Flo"], [11]),
        "embedder.onnx": lambda path: write(path, onnx_models.sface()),
        "walks/": tiny.walks,
        "new-walk.csv": lambda path: np.savetxt(path, simulated_walk(1, 7).reshape(-1, 60), delimiter=","),
        "walk.npy": lambda path: np.save(path, simulated_walk(1, 7)),
        "scans/": lambda path: path.mkdir() or np.save(path / "a.npy", tiny.person(0)),
    }
    for name, make in makers.items():
        if name in text:
            make(folder / name)


@pytest.mark.parametrize("page", [page for page in BLOCKS if {"sh", "python"} & dict(BLOCKS[page]).keys()])
def test_the_examples_run(page, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "zoo.tasks.face.published.backbone.PIXELS", ["RGB, -1 to 1", "RGB, 0 to 255"]
    )  # to save time
    monkeypatch.setattr("zoo.serving.config.SETTLE_SECONDS", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    blocks = [(language, block) for language, block in BLOCKS[page] if language != "bash"]
    if any("face-sface" in block for _, block in blocks):
        loaded("face-sface")  # it skips without its files
    make_files(tmp_path, "".join(block for _, block in blocks))
    url = "http://127.0.0.1:1"
    with ExitStack() as stack:
        for language, block in blocks:
            for example in commands(block) if language == "sh" else [block]:
                example = example.replace("http://127.0.0.1:8501", url)
                if language == "python":
                    exec(example, {})
                elif example.startswith("zoo serve"):  # here on free ports, and in the background
                    url = stack.enter_context(
                        Server(example.split("--repo ")[1], port=0, rest_port=0)
                    ).rest_url
                elif example.startswith("zoo "):
                    outcome = command(*shlex.split(example, comments=True)[1:])
                    assert outcome.status == 0, f"{example}: {outcome.err}"
                elif shutil.which("curl"):
                    assert b'"status": "ok"' in subprocess.check_output(example, shell=True)


def test_the_other_examples_have_real_options():
    lines = [
        line
        for blocks in BLOCKS.values()
        for kind, block in blocks
        if kind == "bash"
        for line in commands(block)
    ]
    calls = [
        shlex.split(match[1], comments=True)
        for line in lines
        if (match := re.match(r"(?:uv run )?zoo (.*)", line))
    ]
    for name, *words in calls:
        typer.main.get_command(app).commands[name].make_context(name, words)
    assert len(calls) >= 4


def test_the_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    names = {}
    for cell in json.loads((ROOT / "docs" / "tour.ipynb").read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["served"].label == "colour" and names["served"].model.name == "tones-model"
