import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import zoo
from tests import tiny
from tests.support import assert_same, json_lines, loaded, write
from training.expression.__main__ import main
from zoo.tasks.expression.data import labelled_shapes
from zoo.tasks.expression.shapes.files import read_shape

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


@pytest.fixture
def model():
    return loaded("expression-kasm")


def rms(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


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


def test_an_expression_is_added_named_and_removed(model):
    neutral = tiny.person(0)
    happy = model.add_expression(neutral, "Happy")
    plain, posed = model.predict([neutral, happy])
    assert (plain.expression, posed.expression) == ("neutral", "happy")
    assert max(rms(plain.points, neutral), rms(posed.points, neutral)) < 0.15 * rms(happy, neutral)


@pytest.mark.parametrize("seed", range(3))
def test_position_rotation_and_units_do_not_matter(model, seed):
    turn, shape = Rotation.random(random_state=seed).as_matrix() * (0.01, 10, -1000)[seed], model.sample()[1]
    shift = np.abs(turn).max() * np.array([30, -20, 50])
    got = model.neutralise(shape @ turn + shift)
    np.testing.assert_allclose((got - shift) @ np.linalg.inv(turn), model.neutralise(shape), atol=1e-3)


def test_landmarks_and_the_full_mesh(model):
    neutral, marks = tiny.person(1), model.settings.landmarks
    shape = model.add_expression(neutral, "surprise")
    assert rms(model.neutralise(shape[marks]), neutral[marks]) < 0.4 * rms(shape[marks], neutral[marks])

    rest = np.resize(
        np.concatenate([shape[::6] + 0.01, shape * 20]), (model.settings.full_points - len(shape), 3)
    )
    full, count = model.neutralise(np.concatenate([shape, rest])), len(shape)
    np.testing.assert_allclose(full[:count], model.neutralise(shape), atol=1e-4)
    assert rms(full[count : count + 1000], full[:count:6][:1000]) < 0.03  # points beside the face follow it
    np.testing.assert_allclose(full[count + 2000 : count + 3000], rest[2000:3000], atol=1e-3)


@pytest.mark.parametrize("mark", [np.nan, 0])
def test_missing_points_are_repaired(model, mark):
    shape = model.add_expression(tiny.person(2), "sad")
    hole = (shape[:, 0] > 1) & (shape[:, 1] < 0)
    holed = np.where(hole[:, None], mark, shape)
    repaired = model.repair(holed)
    np.testing.assert_array_equal(repaired[~hole], shape[~hole])
    assert rms(repaired[hole], shape[hole]) < 0.05 and model.predict(holed)[0].missing == hole.sum()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda s: s[:-1],
        lambda s: s[:, :2],
        lambda s: s[::-1],
        lambda s: np.roll(s, 1, axis=0),
        lambda s: s[:68],
        lambda s: s * 0 + 1,
    ],
)
def test_other_points_get_an_error_that_explains_correspondence(model, spoil, served):
    for url in (None, served("expression-kasm")[0].grpc_url):
        with pytest.raises(zoo.InputError, match="point correspondence"):
            model.predict(spoil(model.sample()[1]), url)


def test_the_papers_form_returns_whoever_it_is_given(model):
    mine, theirs = tiny.person(3), tiny.person(4)
    made = model.neutralise(model.add_expression(mine, "fear"), neutral=theirs)
    assert rms(made, theirs) < rms(made, mine)


def test_enroll_and_predict_from_the_command(command, model, tmp_path, served):
    for seed in range(4):
        write(
            tmp_path / "people" / f"p{seed}" / "a.csv",
            "\n".join(",".join(map(str, p)) for p in tiny.person(seed)),
        )
    command("enroll", "expression-kasm", tmp_path / "people", "--out", tmp_path / "staff")
    for seed in (2, 9):
        shape = model.add_expression(tiny.person(seed), "surprise")
        write(tmp_path / "in" / f"{seed}.obj", "".join(f"v {x} {y} {z}\n" for x, y, z in shape) + "f 1 2 3\n")
    original = (tmp_path / "in" / "2.obj").read_bytes()
    done = command(
        "predict",
        tmp_path / "staff",
        tmp_path / "in",
        "--json",
        "--out",
        tmp_path / "out",
        "--plot",
        tmp_path,
    )
    known, stranger = json_lines(done.out)
    assert (known["identity"], known["expression"], stranger["identity"]) == ("p2", "surprise", None)
    assert rms(read_shape(tmp_path / "out" / "2.obj").points, tiny.person(2)) < 0.05

    command("predict", "expression-kasm", tmp_path / "in", "--add", "sad", "--out", tmp_path / "in")
    assert (tmp_path / "in" / "2.obj").read_bytes() == original and (tmp_path / "in" / "2-2.obj").exists()

    staff = zoo.load(tmp_path / "staff")
    url = served("shape-staff", staff)[0].grpc_url
    assert_same(staff.predict(shape, url, "shape-staff")[0], staff.predict(shape)[0])


def test_labels_come_from_names(tmp_path):
    for name in (
        "bu/F0001_NE00WH_F3D.bnd",
        "bu/M0002_SU03AE_F3D.bnd",
        "own/Ann/Ann_Neutral.obj",
        "own/Bo/bigSmile2.ply",
    ):
        write(tmp_path / name, "")
    found = [(e.person, e.label) for folder in ("bu", "own") for e in labelled_shapes(tmp_path / folder)]
    assert found == [("F0001", "neutral"), ("M0002", "surprise"), ("Ann", "neutral"), ("Bo", "happy")]


@pytest.mark.parametrize("kernel", ["gaussian", "linear"])
def test_real_people_in_2d(model, data, tmp_path, kernel):
    tuned = zoo.load(model.finetune(data / "shapes" / "imm", kernel=kernel).save(tmp_path / "imm"))
    assert "Result: better than leaving the shapes as captured" in tuned.card and tuned.manifest.personal
    source = data / "shapes" / "imm" / "07-2m.asf"
    (result,) = tuned.predict(source)
    tuned.write(source, result, tmp_path / "neutral.asf")
    np.testing.assert_allclose(read_shape(tmp_path / "neutral.asf").points, result.points, rtol=1e-5)
    assert tuned.evaluate(data / "shapes" / "imm").n_trained_on == 180


def test_the_training_script(data, tmp_path):
    main(["--quick", "--data", str(data), "--out", str(tmp_path), "--width", "100"])
    assert "control, linear" in zoo.load(tmp_path / "expression-kasm").card
