"""Shape files: their points' order, their faces, writing them back, and damage."""

import struct

import numpy as np
import pytest

import zoo
from tests.support import write
from zoo.tasks.expression.shapes.files import read_shape, render_new
from zoo.tasks.expression.shapes.meshes import Mesh

POINTS = np.array([[0.5, 1, 2], [3, 4.25, 5], [0.5, 1, 2], [-6, 7, 8]])  # a mesh library would merge two
ROWS = [" ".join(map(str, point)) for point in POINTS]
PLY = "ply\nformat {} 1.0\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z\n"
PLY += "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
FILES = {
    "a.obj": "# scan\r\n"
    + "".join(f"v {row} 1 0 0\r\nvn 0 0 1\r\n" for row in ROWS)
    + "f 4//1 2//2 1//3\r\n",
    "a.OFF": "OFF\n# note\n4 1 0\n" + "\n".join(ROWS) + "\n3 3 1 0\n",
    "a.ply": PLY.format("ascii") + "\n".join(ROWS) + "\n3 3 1 0\n",
    "b.ply": PLY.format("binary_big_endian").encode() + POINTS.astype(">f4").tobytes() + b"\3" + bytes(12),
    "a.bnd": "".join(f"{900 - n}\t{row}\n" for n, row in enumerate(ROWS)),
    "a.pts": "version: 1\nn_points: 4\n{\n" + "\n".join(ROWS) + "\n}\n",
    "a.csv": "Scan\n\nid;X;Y;Z\n"
    + "".join(f"{n} {row}\n" for n, row in enumerate(ROWS)).replace(" ", ";").replace(".", ","),
    "b.csv": "".join(f"{n + 1} {row}\n" for n, row in enumerate(ROWS)).replace(" ", ","),
}
FILES["a.xyz"] = "".join(f"{row} 0 0 1\n" for row in ROWS)
FILES["minus.obj"] = "".join(f"v {row}\n" for row in ROWS).replace("-", "\u2212")

SQUARE = np.array(
    [[0, 0, 0], [2, 0, 0], [0, 2, 0], [2, 2, 0], [1, 3, 0]], float
)  # with a roof: its area is 5
CORNERS = "".join(f"{x} {y} {z}\n" for x, y, z in SQUARE)
TRIANGLES = SQUARE[[[0, 1, 2], [1, 3, 2], [2, 3, 4]]]


def ply(form, elements, body):
    head = f"ply\nformat {form} 1.0\ncomment element of surprise\nelement vertex 5\n"
    head += "".join(f"property float {axis}\n" for axis in "xyz") + elements + "end_header\n"
    points = (
        CORNERS.encode() if form == "ascii" else SQUARE.astype(">f4" if "big" in form else "<f4").tobytes()
    )
    return head.encode() + points + body


FACES = "element face 2\nproperty list uchar int vertex_indices\nproperty uchar red\n"
STRIPS = "element camera 1\nproperty float zoom\nelement tristrips 1\nproperty list int int vertex_indices\n"
MESHES = {
    "a.obj": "".join(f"v {row}\n" for row in CORNERS.splitlines())
    + "vt 0 0\nusemtl skin\nf 1/1 2/1 4/1 3/1\ng roof\nf -3 -2 -1\n",
    "a.off": f"OFF 5 2 0\n{CORNERS}4 0 1 3 2\n3 2 3 4\n",
    "text.ply": ply("ascii", FACES, b"4 0 1 3 2 9\n3 2 3 4 9\n"),
    "mixed.ply": ply(
        "binary_little_endian", FACES, struct.pack("<B4iBB3iB", 4, 0, 1, 3, 2, 9, 3, 2, 3, 4, 9)
    ),
    "strips.ply": ply("binary_big_endian", STRIPS, struct.pack(">f9i", 1, 8, 0, 1, 2, 3, -1, 2, 3, 4)),
    "binary.stl": b"solid, as some scanners start a binary file".ljust(80)
    + struct.pack("<I", 3)
    + b"".join(struct.pack("<12fH", 0, 0, 1, *corners.flat, 0) for corners in TRIANGLES),
    "text.stl": "solid a\n"
    + "".join(
        "facet normal 0 0 1\nouter loop\n"
        + "".join(f"vertex {x} {y} {z}\n" for x, y, z in corners)
        + "endloop\nendfacet\n"
        for corners in TRIANGLES
    )
    + "endsolid a\n",
}
OTHERS = {"a.asf": "# points\n2\n0 4 0.5 0.25 0 0 1\n0 4 0.25 0.5 1 0 1\n# image\na.jpg\n"}


@pytest.mark.parametrize("name", FILES)
def test_a_file_keeps_its_order_and_its_form(name, tmp_path):
    shape = read_shape(write(tmp_path / name, FILES[name]))
    np.testing.assert_array_equal(shape.points, POINTS)
    written = write(tmp_path / "out" / name, shape.render(POINTS * 2))
    np.testing.assert_array_equal(read_shape(written).points, POINTS * 2)
    faces = {"a.obj": b"f 4 2 1\n", "a.OFF": b"3 3 1 0\n", "a.ply": b"3 3 1 0\n", "b.ply": b"\3" + bytes(12)}
    assert written.read_bytes().endswith(faces.get(name, b""))


@pytest.mark.parametrize("name", ["a.OFF", "a.ply", "b.ply"])
def test_a_cut_off_file(name, tmp_path):
    with pytest.raises(zoo.InputError, match="cut off"):
        read_shape(write(tmp_path / name, FILES[name][:-35]))


@pytest.mark.parametrize("name", MESHES)
def test_a_scanners_faces_are_read(name, tmp_path):
    points, triangles = read_shape(write(tmp_path / name, MESHES[name])).mesh()
    a, b, c = points[triangles.T]
    assert np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2 == pytest.approx(5)


@pytest.mark.parametrize("suffix", [".obj", ".PLY", ".off", ".csv", ".tsv", ".xyz", ".pts", ".bnd", ".npy"])
def test_a_new_mesh_is_written_in_its_order(suffix, tmp_path):
    file = write(tmp_path / f"a{suffix}", render_new(Mesh(POINTS, np.array([[3, 1, 0]])), suffix))
    np.testing.assert_array_equal(read_shape(file).points, POINTS)


def test_errors_name_the_cause(tmp_path):
    with pytest.raises(zoo.InputError, match="line 3 is not a point"):
        read_shape(write(tmp_path / "a.obj", "v 1 2 3\nv 1 2 3\nv 1 x 3\nv 1 2 3\nv 1\n"))
    with pytest.raises(zoo.InputError, match="count of points is wrong"):
        read_shape(write(tmp_path / "a.pts", FILES["a.pts"].replace("n_points: 4", "n_points: 68")))
    with pytest.raises(zoo.InputError, match="names a point"):
        read_shape(write(tmp_path / "a.ply", ply("ascii", FACES, b"3 0 1 5 9\n3 2 3 4 9\n"))).mesh()


def damaged(content, rng):
    """With a cut, a changed byte, a lost or doubled stretch, or another word in place of one."""
    start, stop = sorted(rng.integers(0, len(content), 2))
    words = content.split(b" ")
    words[rng.integers(len(words))] = rng.choice(
        [b"-1", b"9" * 12, b"1e999", b"nan", b"", b"list", b"\n", b"\xff"]
    )
    kinds = [
        content[:start],
        content[:start] + rng.bytes(1) + content[start + 1 :],
        content[:start] + content[stop:],
        content[:stop] + content[start:],
        b" ".join(words),
    ]
    return kinds[rng.integers(len(kinds))]


@pytest.mark.parametrize(
    ("name", "content"), [*FILES.items(), *MESHES.items(), *OTHERS.items()], ids=lambda value: str(value)[:10]
)
def test_a_damaged_file_is_read_or_gets_one_line(name, content, tmp_path):
    rng, content = np.random.default_rng(0), content.encode() if isinstance(content, str) else content
    for _ in range(120):
        try:
            shape = read_shape(write(tmp_path / name, damaged(content, rng)))
            mesh = shape.mesh()
        except zoo.InputError as error:
            assert "\n" not in str(error)
            continue
        assert shape.points.shape[1] in (2, 3) and shape.render(np.ones_like(shape.points))
        assert mesh is None or mesh.points[mesh.triangles].shape[1:] == (3, 3)
