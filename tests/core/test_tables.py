import pytest

from tests.support import write
from zoo import DataError
from zoo.data.tables import read_table

COLUMNS = {"path": ("path", "filename"), "age": ("age",)}
WANTED = [{"path": "José.jpg", "age": "31"}, {"path": "b c.jpg", "age": "7"}]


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
    with pytest.raises(DataError, match="line 3: there is no file"):
        missing.file("path")
