import io
from contextlib import suppress

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import tiny
from tests.support import loaded, write
from zoo import DataError, InputError
from zoo.data.classes import classed_files
from zoo.data.grids import read_grid
from zoo.data.tables import plain_code, read_table
from zoo.data.text import read_text
from zoo.tasks.age.data import find_examples as age_examples
from zoo.tasks.tb.data import labelled_films

COLUMNS = {"path": ("path", "filename"), "age": ("age",)}
WANTED = [{"path": "José.jpg", "age": "31"}, {"path": "b c.jpg", "age": "7"}]


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


SHEET = [["Survey"], [], [None, "Path", "Age"], [None, "José.jpg", 31], [None, "b c.jpg", 7.0]]


def cells(tmp_path, content):
    return [row.cells for row in read_table(write(tmp_path / "t.csv", content), COLUMNS, ("path", "age"))]


@pytest.mark.parametrize(
    "content",
    [
        "path,age\nJosé.jpg,31\nb c.jpg,7",
        "path;age\r\nJosé.jpg;31\r\nb c.jpg;7\r\n",
        "\ufeffAge (years)\tFile Name\n31\tJosé.jpg\n7\tb c.jpg\n",
        'Survey 2024\n\n,,\nPATH, note, AGE\nJosé.jpg, "a, b", 31\n,,\n\nb c.jpg,, 7 \n',
        "sep=;\npath;age\nJosé.jpg;31\npath;age\nb c.jpg;7\n# end\n",
        "path,age\nJosé.jpg,31\nb c.jpg,7\n".encode("utf-16"),
        "path,age\rJosé.jpg,31\rb c.jpg,7".encode("cp1252"),
        ',path,note,age\n0,José.jpg,"two\nlines",31\n1,b c.jpg,,7\n',
        'path age\nJosé.jpg  31\n"b c.jpg" 7\n',
        pytest.param(workbook([["Notes"]], SHEET), id="workbook"),
    ],
)
def test_a_table_as_people_save_it(tmp_path, content):
    assert cells(tmp_path, content) == WANTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "needs a header row"),
        ("a.jpg,31\n", "columns path and age"),
        ("path,age,age\na.jpg,1,2\n", "two age columns"),
        ("path,age\na.jpg,31,5\n", "line 2: more cells"),
        (b"PK\x03\x04" + bytes(range(256)) * 4, "not a text table"),
        ('path,age\na.jpg,1\n"b.jpg,2\nc.jpg,3\n', "line 3: a quote is not closed"),
        ('path,age\n"a.jpg,1\nb".jpg,2\n', "line 2: a cell runs over"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "save it as .xlsx"),
        pytest.param(workbook(SHEET, SHEET), "2 sheets", id="two sheets"),
    ],
)
def test_an_ambiguous_table_is_refused(tmp_path, content, message):
    with pytest.raises(DataError, match=message):
        cells(tmp_path, content)


def test_paths_are_relative_to_the_table_and_may_have_backslashes(tmp_path):
    photo = write(tmp_path / "in" / "a.jpg", b"")
    found, missing = read_table(
        write(tmp_path / "t.csv", "path,age\nin\\a.jpg,1\nb.jpg,2"), COLUMNS, ["path"]
    )
    assert found.file("path") == photo
    assert missing.file("path") == tmp_path / "b.jpg"  # it alone is refused, when it is read
    photo.unlink()
    with pytest.raises(DataError, match="line 2: there is no file"):
        read_table(tmp_path / "t.csv", COLUMNS, ["path"])[0].file("path")


def test_a_missing_file_costs_only_its_own_row(tmp_path):
    tiny.walks(tmp_path, people=2, each=2)
    rows = [f"walker {person}/{walk}.npy,{person}" for person in (1, 2) for walk in range(3)]
    evaluation = loaded("gait-embed").evaluate(write(tmp_path / "t.csv", "\n".join(["path,person", *rows])))
    assert (evaluation.n, evaluation.n_failed) == (6, 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@settings(derandomize=True, max_examples=30, deadline=None)
@given(names=st.lists(st.sampled_from(["Zoë Müller", "Tië Dümâ-Soçvünî", "Šárka", "O\u2019Né", "É", "a"])))
def test_no_name_is_garbled(tmp_path_factory, encoding, names):
    text = "name\n" + "\n".join(names)
    assert read_text(write(tmp_path_factory.getbasetemp() / "names", text.encode(encoding))) == text


@pytest.mark.parametrize(
    "content",
    ["path,age\n007,NA\nnull,-\n", workbook([["path", "age"], ["007", "NA"], ["null", "-"]])],
    ids=["csv", "xlsx"],
)
def test_cells_stay_text_and_a_dash_is_empty(tmp_path, content):
    assert cells(tmp_path, content) == [{"path": "007", "age": "NA"}, {"path": "null", "age": ""}]


POINTS = np.array([[1234.5, -0.25, 3], [-7, 20.125, 0.5], [np.nan, 4, 1000]])
GRIDS = {
    "plain": "1234.5,-0.25,3\n-7,20.125,0.5\n,4,1000\n",
    "titled": "Scan 3\n\nx;y;z\nmm;mm;mm\n1234,5;-0,25;3\n"
    "# again\n-7;20,125;0,5\n;;\nx;y;z\nNA;4;1000\nend, at last",
    "grouped": "1,234.5\t\u22120.25\t3\r\n-7\t20.125\t0.5\r\n#N/A\t4\t1,000\r\n",
    "grouped in Europe": "1.234,5;-0,25;3\n-7;20,125;0,5\n-;4;1.000\n",
    "spaced": "  1234.5  -0.25 3\n -7 20.125   0.5 \n\nnan 4 1e3\n",
    "quoted": '"1234,5","-0,25",3\n-7,"20,125","0,5"\n,4,1000\n',
    "workbook": workbook([["x", "y", "z"], [1234.5, -0.25, 3], [-7, 20.125, 0.5], [None, 4, 1000]]),
}


@pytest.mark.parametrize("form", GRIDS)
def test_numbers_as_people_save_them(tmp_path, form):
    grid = read_grid(write(tmp_path / "a.csv", GRIDS[form]), least=2)
    np.testing.assert_array_equal(grid.numbers(slice(None)), POINTS)


def test_a_grid_keeps_its_names_and_lines(tmp_path):
    grid = read_grid(write(tmp_path / "a", "joint,n,x\nHead,1.0,2\n\nFoot,2.0,3\nHead ,1.0,oops\n"), least=1)
    assert [(codes.tolist(), names) for codes, names in map(grid.labels, (0, 1))] == [
        ([0, 1, 0], ["Head", "Foot"]),
        ([0, 1, 0], ["1", "2"]),
    ]
    assert grid.row(1) == grid.cells[1].tolist() == ["Foot", "2.0", "3"]
    with pytest.raises(InputError, match="line 5: 'oops' is not a number"):
        grid.numbers([2])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("987\t1\n1,234\t2\n", "thousands or decimals"),
        ("1,2\n3,4\n5,6,7\n8,9\n", "line 3 has more cells"),
        ('1,2\n3,"4\n5,6\n', "line 2 .* quote"),
        ("", "empty"),
    ],
)
def test_an_ambiguous_grid_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_grid(write(tmp_path / "a.csv", content), least=2)


@st.composite
def damaged(draw, wholes):
    content = draw(st.sampled_from(wholes))
    content = content.encode() if isinstance(content, str) else content
    marks = st.sampled_from([b'"', b"\r", b"\n", b",", b";", b"\t", b" ", b"#", b"9" * 400, b"True", b""])
    for _ in range(draw(st.integers(1, 4))):
        at, lost = draw(st.integers(0, len(content))), draw(st.sampled_from([0, 1, 5, 10_000]))
        content = content[:at] + draw(marks | st.binary(max_size=3)) + content[at + lost :]
    return content


@settings(derandomize=True, max_examples=200, deadline=None)
@given(damaged(list(GRIDS.values())))
def test_a_damaged_grid_is_read_or_refused(tmp_path_factory, content):
    with suppress(InputError):
        grid = read_grid(write(tmp_path_factory.getbasetemp() / "grid", content), least=2)
        assert grid.cells.shape == grid.values.shape == (len(grid.labels(0)[0]), len(grid.row(-1)))
        grid.numbers(slice(None))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(damaged(['Title\npath,note,age\nJosé.jpg,"a, b",31\nb.jpg,,7\n', "path age\na 1\n", workbook(SHEET)]))
def test_a_damaged_table_is_read_or_refused(tmp_path_factory, content):
    with suppress(DataError):
        assert all(row.keys() == COLUMNS.keys() for row in cells(tmp_path_factory.getbasetemp(), content))


@pytest.mark.parametrize(
    ("cell", "code"),
    [("1.000e+00", "1"), ("0,0", "0"), ("-1.0", "-1"), ("\uff11", "1"), ("1e1", "1e1"), ("1.5", "1.5")],
)
def test_a_code_saved_as_a_float(cell, code):
    assert plain_code(cell) == code


@pytest.mark.parametrize("read", [age_examples, labelled_films, lambda table: classed_files(table, bool)])
def test_one_person_in_any_spelling_stays_on_one_side_of_a_split(read, tmp_path):
    names = ["Zoë Müller", "ZOË\xa0MÜLLER", "Zoe\u0308  Mu\u0308ller"]
    rows = [
        f"{write(tmp_path / f'{n}.png', b'x').name},3{n},{('tb', 'normal')[n % 2]},{name}"
        for n, name in enumerate(names)
    ]
    examples = list(read(write(tmp_path / "a.csv", "\n".join(["path,age,label,person", *rows]))))
    assert [example.person for example in examples] == ["zoë müller"] * 3
