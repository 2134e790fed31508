from datetime import datetime

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import write
from zoo import DataError
from zoo.data.examples import read_examples
from zoo.tasks.age.data import find_examples
from zoo.tasks.age.labels.spans import MAX_AGE, cell_span, span_name


def labels(data):
    return [example.label for example in read_examples(data, find_examples)]


def column(folder, title, *cells):
    rows = [f"{write(folder / f'{n}.jpg', b'').name};{cell}" for n, cell in enumerate(cells)]
    return labels(write(folder / "t.csv", "\n".join([f"path;{title}", *rows])))


@pytest.mark.parametrize(
    ("title", "cells", "wanted"),
    [
        ("Age (months)", ["18", "36", "6-12"], [(1.5, 1.5), (3, 3), (0.5, 1)]),
        ("AgeInDays", ["730,5"], [(2, 2)]),
        ("age\n;months", ["18"], [(1.5, 1.5)]),
        ("age", ["18 months", "2y 6m", "027Y", "-", "n/a"], [(1.5, 1.5), (2.5, 2.5), (27, 27)]),
        ("age", ["0", "2", "4"], [(0, 0), (2, 2), (4, 4)]),
        ("age", ["0-2", "03-Sep", "Oct-19", "more than 70"], [(0, 2), (3, 9), (10, 19), (70, 100)]),
        ("age group", ["9-Mar", "19-Oct", "20 to 29 years"], [(3, 9), (10, 19), (20, 29)]),
        ("group", ["under 18", "(25, 32)", "65 and over"], [(0, 17), (25, 32), (65, 100)]),
    ],
)
def test_ages_as_people_write_them(tmp_path, title, cells, wanted):
    assert column(tmp_path, title, *cells) == wanted


@pytest.mark.parametrize(
    ("title", "cells", "message"),
    [
        ("age_group", ["0", "2", "4"], "groups' names"),
        ("label", ["1.0", "5.0"], "groups' names"),
        ("Age (years or months)", ["3"], "in months or in years"),
        ("Age (months)", ["3 years"], "line 2: '3 years' is in years, but its column is in months"),
        ("age", ["Oct-85", "Mar-92"], "may be a date or the ages 10-85"),
    ],
)
def test_an_age_with_two_readings_is_refused(tmp_path, title, cells, message):
    with pytest.raises(DataError, match=message):
        column(tmp_path, title, *cells)


def test_bands_that_a_workbook_holds_as_dates(tmp_path):
    (sheet := (book := openpyxl.Workbook()).active).append(["file", "age"])
    for name, date, form in (("a", datetime(2024, 9, 3), "d-mmm"), ("b", datetime(2019, 10, 1), "mmm-yy")):
        sheet.append([write(tmp_path / name, b"").name, date])
        sheet.cell(sheet.max_row, 2).number_format = form
    book.save(tmp_path / "t.xlsx")
    assert labels(tmp_path / "t.xlsx") == [(3, 9), (10, 19)]


def test_fairfaces_folder_stands_for_its_table(tmp_path):
    write(tmp_path / "val" / "1.jpg", b"")
    write(
        tmp_path / "fairface_label_val.csv",
        "file,age,gender,race,service_test\nval/1.jpg,3-9,Male,Indian,True",
    )
    (example,) = find_examples(tmp_path)
    assert (example.label, example.public_id) == ((3, 9), "fairface/val/1")
    assert example.attributes == {"gender": "male", "ethnicity": "indian"}


def test_only_real_utkface_names_are_ages(tmp_path):
    real = ("24_0_1_20170116220224657 .jpg", "53__0_20170116184028385.jpg", "61_3_20170109150557335.jpg")
    for name in (*real, "12_1_3_door.jpg", "12_1_3_0001.jpg", "12_1_20240101120000.jpg"):
        write(tmp_path / name, b"")
    assert labels(tmp_path) == [(24, 24), (53, 53), (61, 61)]


def test_a_folder_and_a_name_must_agree(tmp_path):
    for name in ("18-25/a.jpg", "18-25/25_0_1_20170116174525125.jpg", "55+/110_0_1_20170116174525125.jpg"):
        write(tmp_path / name, b"")
    assert labels(tmp_path) == [(25, 25), (18, 25), (110, 110)]
    write(tmp_path / "18-25" / "26_0_1_20170116174525125.jpg", b"")
    with pytest.raises(DataError, match=r"26_0_1.*its folder '18-25' says 18-25, and its name says 26"):
        labels(tmp_path)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*"0159-+<,. ", "to", "Sep", "months", "y", "over", "e"]), max_size=6))
def test_any_cell_is_a_span_or_refused(pieces):
    try:
        low, high = span = cell_span("".join(pieces))
    except ValueError as error:
        assert "age" in str(error)
        return
    assert 0 <= low <= high <= MAX_AGE
    assert low % 1 or high % 1 or cell_span(span_name(span)) == span
