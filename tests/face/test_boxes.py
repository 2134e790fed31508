import numpy as np
import pytest

import zoo
from tests.support import face, loaded, write
from zoo.tasks.face.data import face_photos


def couple(folder):
    return write(folder / "two.png", np.hstack([face(1), face(2)[:, ::-1]]))


def test_a_box_picks_its_face_and_a_row_with_no_person_is_left_out(tmp_path):
    model = loaded("face-embed")
    faces = model.predict(couple(tmp_path))[0].faces
    left, right = (",".join(map(str, found.box)) for found in faces)
    write(tmp_path / "one.png", face(3))
    rows = (
        f"two.png,Bo,{right}\ntwo.png,Ann,{left}\ntwo.png,,{left}\ntwo.png,Cy,900,0,990,90\none.png,Di,,,,\n"
    )
    staff = model.enroll(write(tmp_path / "faces.csv", f"path,person,x0,y0,x1,y1\n{rows}"))
    assert staff.people == ["Ann", "Bo", "Di"]
    likeness = staff.gallery.means[:2] @ np.array([found.embedding for found in faces]).T
    assert likeness.argmax(axis=1).tolist() == [0, 1] and likeness.diagonal().min() > 0.95


def test_decimal_commas(tmp_path):
    couple(tmp_path)
    (photo,) = face_photos(
        write(tmp_path / "t.csv", "Path;Name;X0;Y0;X1;Y1\ntwo.png;Ann;1,5;2;1,0025E+02;99\n")
    )
    assert photo.box == (1.5, 2, 100.25, 99)


@pytest.mark.parametrize(
    ("columns", "cells", "message"),
    [
        ("x0;y0;x1", "1;2;90", "no column y1"),
        ("x0;y0;x1;y1", "1;2;90;", "line 2: y1 is a number of pixels"),
        ("x0;y0;x1;y1", "1;2;nan;90", "x1 is a number of pixels"),
        ("x0;y0;x1;y1", "1;2;1,200;90", "thousands or decimals"),
        ("x0;y0;x1;y1", "0.1;0.1;0.6;0.7", "in pixels"),
        ("x0;y0;x1;y1", "100;100;60;60", "top left"),
    ],
)
def test_a_box_that_cannot_be_read_names_the_cause(columns, cells, message, tmp_path):
    couple(tmp_path)
    with pytest.raises(zoo.DataError, match=message):
        list(face_photos(write(tmp_path / "t.csv", f"path;person;{columns}\ntwo.png;Ann;{cells}\n")))
