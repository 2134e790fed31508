import csv
import io
import itertools
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from tests import tiny
from tests.support import PORTRAIT, encoded, face, json_lines, write
from zoo import progress, registry


def process(*words):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("TF_")}
    return subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True, env=environment)


@pytest.mark.parametrize("words", [["list"], ["info", "age-fast"], ["predict", "age-fsat", "x"]])
def test_quick_commands_do_not_import_tensorflow(words):
    done = process("-X", "importtime", "-m", "zoo", *words)
    assert "age-fast" in done.stdout + done.stderr
    assert "tensorflow" not in done.stderr and "Traceback" not in done.stderr


def test_tensorflow_starts_in_silence():
    done = process("-m", "zoo", "predict", "age-fast", PORTRAIT)
    assert (done.returncode, done.stderr) == (0, "")
    assert "1 face" in done.stdout


def test_list_names_every_model(command):
    assert [row["name"] for row in json_lines(command("list", "--json").out)] == list(registry.MODELS)


def test_one_bad_file_does_not_stop_the_rest(command, tmp_path):
    write(tmp_path / "in" / "a.jpg", b"")
    write(tmp_path / "in" / "sub" / "照片 1.PNG", face())
    write(tmp_path / "in" / "notes.txt", "not a photo")
    done = command("predict", "age-fast", tmp_path / "in", "--json", "--plot", tmp_path / "plots")
    bad, good = json_lines(done.out)
    assert done.status == 1
    assert bad["error"] == f"{tmp_path / 'in' / 'a.jpg'}: the file is empty."
    assert good["faces"][0].keys() == {"box", "age", "group", "probabilities", "interval"}
    assert good["model"].keys() == {"name", "checksum"}
    assert Image.open(tmp_path / "plots" / "sub" / "照片 1.plot.png").width > 600


def test_finetune_evaluate_and_export(command, tmp_path):
    tiny.ages(data := tmp_path / "data")
    words = ("finetune", "age-fast", data, "--out", tmp_path / "mine", "--epochs", 1)
    assert "not measured" in command(*words).out
    assert "never overwritten" in command(*words).err

    (figures,) = json_lines(
        command("evaluate", tmp_path / "mine", data, "--json", "--report", tmp_path / "r").out
    )
    assert (figures["n"], figures["n_failed"], figures["trained_on_data"]) == (4, 0, True)
    assert {file.name for file in (tmp_path / "r").iterdir()} == {"confusion.png", "report.md", "report.json"}

    assert (
        command("export", tmp_path / "mine", "--repo", tmp_path / "repo", "--base-path", "/models").status
        == 0
    )
    assert 'base_path: "/models/mine"' in (tmp_path / "repo" / "models.config").read_text()


def test_convert_keeps_the_pixels_and_overwrites_nothing(command, tmp_path):
    write(tmp_path / "a.tif", encoded(face(), "TIFF"))
    mine = write(tmp_path / "out" / "a.png", b"mine")
    assert command("convert", tmp_path / "a.tif", "--out", tmp_path / "out").status == 0
    assert mine.read_bytes() == b"mine"
    np.testing.assert_array_equal(Image.open(tmp_path / "out" / "a-2.png"), face())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["evaluate", "age-fast", "nowhere"], "nowhere does not exist"),
        (["predict", "age-fast", "x.jpg", "--sensitivity", "0.9"], "no option 'sensitivity'"),
        (["predict", "age-fast", "x.jpg", "--server", "localhost"], "http://host:port"),
        (["predict", "age-fast", "x.jpg", "--out", "o"], "no file to write"),
        (["export", "age-fast", "--repo", "r", "--name", "../x"], "A served name"),
        (["finetune", "age-fast", ".", "--out", "o"], "no labelled photos"),
        (["predict", "age-fast", "rtsp://ann:secret@door/live"], "rtsp://ann:***@door/live: "),
        (["predict", "age-fast", "x.jpg", "--csv", "."], "is not one"),
        (["serve", "--repo", "."], "no model that can be loaded"),
    ],
)
def test_a_mistake_gets_a_sentence(command, monkeypatch, tmp_path, words, message):
    monkeypatch.chdir(tmp_path)
    done = command(*words)
    assert done.status == 1 and message in done.err


def test_demo(command, monkeypatch):
    monkeypatch.setattr(registry, "offline_models", lambda: ["age-fast"])
    done = command("demo")
    assert done.status == 0
    assert done.out.count("1 face") == 3 and "grpc://127.0.0.1" in done.out


def test_an_unforeseen_failure_costs_only_its_own_answer(command, monkeypatch, tmp_path):
    def read_file(path):
        raise KeyError(path)

    monkeypatch.setattr("zoo.vision.files.read_file", read_file)
    done = command("predict", "age-fast", tmp_path / "two\nlines.jpg", tmp_path / "b.jpg")
    first, second = done.err.splitlines()
    assert done.status == 1 and "two\\nlines.jpg" in first and "b.jpg: it is damaged" in second


def test_a_long_step_logs_its_progress(monkeypatch, caplog):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=itertools.count(step=20).__next__))
    with caplog.at_level("INFO"):
        assert list(progress.track("abcde", "Reading")) == list("abcde")
    assert caplog.messages == ["Reading: 3 of 5.", "Reading: 5 of 5."]


def sheet(file):
    return list(csv.DictReader(io.StringIO(file.read_text("utf-8-sig"))))


def test_answers_as_a_table(command, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "=1+1.jpg", b"")
    write(tmp_path / "Zoë.png", np.hstack([face(), face(1)]))
    mine = write(tmp_path / "t.csv", "mine")
    done = command("predict", "age-fast", "=1+1.jpg", "Zoë.png", "--csv", "t.csv")
    bad, *faces = sheet(tmp_path / "t-2.csv")
    assert mine.read_text() == "mine" and "t-2.csv" in done.err
    assert (bad["input"], bad["error"], list(bad)[-1]) == (
        "'=1+1.jpg",
        "'=1+1.jpg: the file is empty.",
        "error",
    )
    assert [(row["input"], row["face"], row["error"]) for row in faces] == [("Zoë.png", n, "") for n in "01"]

    write(tmp_path / "a.png", face())
    write(tmp_path / "pairs.csv", "a,b\na.png,a.png\na.png,gone.png\na.png,\n")
    command("verify", "face-embed", "--pairs", "pairs.csv", "--csv", "t.csv", "--overwrite")
    assert [bool(row["error"]) for row in sheet(mine)] == [False, True, True]


def test_an_evaluation_replaces_neither_a_report_nor_its_labels(command, tmp_path):
    write(tmp_path / "a.png", face())
    write(tmp_path / "b.png", b"")
    labels = write(tmp_path / "labels.csv", "path,age\na.png,70\nb.png,3-9\n")
    mine = write(tmp_path / "r" / "confusion.png", "mine")
    words = ("evaluate", "age-fast", labels, "--report", mine.parent, "--csv", labels)
    done = command(*words)
    assert "2 examples in" in done.err and "report-2.md" in done.err and mine.read_text() == "mine"
    assert "(confusion-2.png)" in (mine.parent / "report-2.md").read_text()
    rows = sheet(tmp_path / "labels-2.csv")
    assert [(row["true_label"], bool(row["error"])) for row in rows] == [("70.0", False), ("3-9", True)]

    command(*words, "--overwrite")
    assert Image.open(mine).width > 100 and labels.read_text().startswith("path,age")
    assert not list(tmp_path.rglob(".partial-*"))
