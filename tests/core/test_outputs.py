import csv
from urllib.parse import quote

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import write
from zoo.cli.outputs import OutputNames
from zoo.data.sheets import write_sheet
from zoo.data.urls import hide_password


def writer(text):
    return lambda file: file.write_text(text)


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir() if file.is_file()}


def test_an_output_takes_a_free_name_and_says_so(tmp_path, capsys):
    write(tmp_path / "a.mask.png", "mine")
    (tmp_path / "a-2.mask.png").symlink_to("nowhere")
    names = OutputNames(tmp_path, [], [])
    names.write("x/a.dcm", ".mask.png", writer("first"))
    names.write("y/a.dcm", ".mask.png", writer("second"))
    assert contents(tmp_path) == {"a.mask.png": "mine", "a-3.mask.png": "first", "a-4.mask.png": "second"}
    assert "a-3.mask.png" in capsys.readouterr().err
    assert OutputNames(tmp_path, [], []).next("a.dcm", ".mask.png").name == "a-5.mask.png"


def test_overwrite_spares_the_inputs_and_this_runs_outputs(tmp_path):
    write(tmp_path / "a.obj", "old")
    scan = write(tmp_path / "b.obj", "input")
    names = OutputNames(tmp_path, [], [scan], overwrite=True)
    for source in ("x/a.obj", "y/a.obj", "b.obj"):
        names.write(source, ".obj", writer(source))
    assert contents(tmp_path) == {
        "a.obj": "x/a.obj",
        "a-2.obj": "y/a.obj",
        "b.obj": "input",
        "b-2.obj": "b.obj",
    }


def test_a_name_taken_while_writing_is_not_replaced(tmp_path):
    def slowly(file):
        write(tmp_path / "a.png", "another run's")
        file.write_text("ours")

    OutputNames(tmp_path, [], []).write("a.jpg", ".png", slowly)
    assert contents(tmp_path) == {"a.png": "another run's", "a-2.png": "ours"}


def test_a_failed_write_leaves_the_old_file_and_no_half(tmp_path):
    def half(file):
        file.write_text("ha")
        raise OSError("full")

    write(tmp_path / "a.png", "old")
    with pytest.raises(OSError, match="full"):
        OutputNames(tmp_path, [], [], overwrite=True).write("a.jpg", ".png", half)
    assert contents(tmp_path) == {"a.png": "old"}


ROWS = [{"name": "=1+1", "score": np.float32(-0.5)}, {"name": "Zoë, 李", "score": np.nan}, {"name": " @x"}]


def test_a_csv_keeps_text_as_text(tmp_path):
    write_sheet(file := tmp_path / "a.csv", ["name", "score"], ROWS)
    assert file.read_bytes().startswith(b"\xef\xbb\xbfname,score\r\n")
    _, *rows = csv.reader(file.read_text("utf-8-sig").splitlines())
    assert rows == [["'=1+1", "-0.5"], ["Zoë, 李", ""], ["' @x", ""]]


def test_a_workbook_keeps_text_as_text(tmp_path):
    write_sheet(file := tmp_path / "a.xlsx", ["name", "score"], ROWS)
    sheet = openpyxl.load_workbook(file).active
    assert (sheet["A2"].value, sheet["A2"].data_type, sheet["B2"].value) == ("=1+1", "s", -0.5)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("http://ann:s3cret@host:8501", "http://ann:***@host:8501"),
        ("rtsp://ann:p@ss/w#rd@host/live", "rtsp://ann:***@host/live"),
        ("ann:s3cret@host:8500", "ann:***@host:8500"),
        ("https://t0ken@host", "https://***@host"),
        ("http://host/video?user=ann&pwd=s3cret&size=2", "http://host/video?user=ann&pwd=***&size=2"),
        ("grpc://host:8500", "grpc://host:8500"),
        ("0", "0"),
    ],
)
def test_a_password_is_hidden(url, shown):
    assert hide_password(url) == shown
    assert hide_password(url, f"cannot open {url}: refused") == f"cannot open {shown}: refused"


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text("QZJ7@:/#?%&= \\'é", max_size=8))
def test_no_spelling_of_a_password_is_left(middle):
    password = f"QZ{middle}JQ"
    url = f"rtsp://ann:{password}@host/live"
    message = hide_password(url, f"{url} {url!r} {quote(password)} port '{password.split('/')[0]}'")
    assert "QZ" not in message and "JQ" not in message
