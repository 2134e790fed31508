"""Raw scans, from the cloud to the command line."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import zoo
from tests import tiny
from tests.support import json_lines, loaded, write
from training.expression import clouds
from zoo.tasks.expression.data import correspond, labelled_shapes
from zoo.tasks.expression.scans.cloud import surface_points, unit, without_strays
from zoo.tasks.expression.scans.registrar import MESH, Registrar
from zoo.tasks.expression.scans.search import Placement, pose_slopes
from zoo.tasks.expression.shapes.files import read_shape


@pytest.fixture
def model():
    return loaded("expression-kasm")


def distance(a, b):
    """In millimetres, for a face of `tiny.person`'s size."""
    return np.linalg.norm(a - b, axis=1).mean() * 58.6 / 7


def test_a_warped_face_is_found_among_other_things_in_any_pose(model):
    rng, neutral = np.random.default_rng(0), clouds.warped(tiny.person(0), 0)
    shape = model.add_expression(neutral, "surprise", 1.5)
    ball = unit(rng.normal(size=(30_000, 3)))
    skull, trunk = ball[:8000] * (8, 12, 10) + (0, 3, -11), ball[8000:] * (25, 12, 12) + (0, -26, -11)
    surface = np.r_[
        surface_points(shape, model.registrar.triangles, 8000, rng), skull[skull[:, 2] < -9], trunk
    ]
    scan = clouds.scanned(surface, shape, rng)
    (result,) = model.predict(scan.points)
    assert result.expression == "surprise" and distance(scan.back(result.registered), shape) < 1.5
    assert distance(scan.back(result.points), neutral) < 2
    assert 0.01 < result.residual / np.linalg.norm(scan.matrix[0]) < 0.1

    turn = Rotation.random(rng=rng).as_matrix() * 25.4
    again = model.neutralise(rng.permutation(scan.points @ turn)) @ np.linalg.inv(turn)
    assert distance(scan.back(again), scan.back(result.points)) < 0.3


def test_the_models_own_points_in_another_order_are_a_scan(model):
    neutral = tiny.person(1)
    assert model.predict(neutral)[0].residual is None
    assert distance(model.neutralise(neutral[::-1]), neutral) < 1


RNG = np.random.default_rng(0)
NO_FACES = {
    "an egg": unit(RNG.normal(size=(3000, 3))) * (7, 11, 9),
    "a wall": RNG.uniform(size=(1000, 3)) * (1, 1, 0),
    "a line": np.outer(np.arange(600), [1, 2, 3]),
    "one point": np.ones((6000, 3)),
    "nothing": np.full((6000, 3), np.nan),
}


@pytest.mark.parametrize("name", NO_FACES)
def test_a_scan_with_no_face_is_refused(model, name):
    with pytest.raises(zoo.InputError, match=r"no face was found|different points"):
        model.predict(NO_FACES[name])


def test_scans_from_the_command(command, model, tmp_path, served):
    triangles, rng = model.registrar.triangles, np.random.default_rng(1)
    for seed in (2, 3):
        cloud = clouds.face_scan(tiny.person(seed), triangles, rng, 5000).points
        write(tmp_path / "people" / f"p{seed}" / "a.ply", trimesh.PointCloud(cloud).export(file_type="ply"))
    command("enroll", "expression-kasm", tmp_path / "people", "--out", tmp_path / "staff")
    smile = model.add_expression(tiny.person(3), "happy")
    scan = write(tmp_path / "scan.stl", trimesh.Trimesh(smile, triangles).export(file_type="stl"))
    done = command("predict", tmp_path / "staff", scan, "--json", "--out", tmp_path, "--plot", tmp_path)
    (answer,) = json_lines(done.out)
    assert (answer["identity"], answer["expression"]) == ("p3", "happy") and 0 < answer["residual"] < 0.02
    written = read_shape(tmp_path / "scan.ply")
    assert distance(written.points, tiny.person(3)) < 1 and np.array_equal(
        written.mesh().triangles, triangles
    )

    mine = write(tmp_path / "out" / "a.npy", "mine")
    assert command("convert", tmp_path / "people" / "p2", "--out", tmp_path / "out").status == 0
    assert mine.read_text() == "mine"
    (served_answer,) = model.predict(tmp_path / "out" / "a-2.npy", served("expression-kasm")[0].grpc_url)
    assert (served_answer.expression, served_answer.residual) == ("neutral", None)
    command(
        "convert",
        (tmp_path / "out" / "a-2.npy").rename(tmp_path / "a.npy"),
        "--out",
        mine.parent,
        "--overwrite",
    )
    assert np.load(mine).shape == (6706, 3)


def test_finetune_registers_scans_but_not_points_that_correspond(model, tmp_path):
    rng = np.random.default_rng(2)
    for seed in range(2):
        for name, shape in (
            ("neutral", tiny.person(seed)),
            ("sad", model.add_expression(tiny.person(seed), "sad")),
        ):
            for kind, points in (
                ("raw", clouds.face_scan(shape, model.registrar.triangles, rng, 3000).points),
                ("own", shape[::2]),
            ):
                (tmp_path / kind / f"p{seed}").mkdir(parents=True, exist_ok=True)
                np.save(tmp_path / kind / f"p{seed}" / name, points)
    assert correspond(list(labelled_shapes(tmp_path / "own")))
    tuned = model.finetune(tmp_path / "raw")
    assert tuned.settings.points == 6706 and "with 4 more shapes" in tuned.card and tuned.registrar


def test_a_model_with_new_axes_keeps_its_parents_template(model, tmp_path):
    for seed in range(5):
        (tmp_path / f"p{seed}").mkdir()
        np.save(tmp_path / f"p{seed}" / "neutral", tiny.person(seed))
        np.save(tmp_path / f"p{seed}" / "sad", model.add_expression(tiny.person(seed), "sad"))
    tuned = model.finetune(tmp_path, from_scratch=True)
    assert tuned.width < 10 and MESH in tuned.manifest.files
    np.testing.assert_array_equal(Registrar(tuned.files).template.modes, model.registrar.template.modes)


@pytest.mark.parametrize("seed", range(3))
def test_a_placement_steps_as_its_slopes_say(seed):
    rng = np.random.default_rng(seed)
    placed = Placement(Rotation.random(rng=rng).as_matrix(), np.array(3.0), rng.normal(size=3))
    points, normals, step = rng.normal(size=(9, 3)), unit(rng.normal(size=(9, 3))), rng.normal(0, 1e-4, 7)
    moves = placed.undo(placed.stepped(step).apply(points)) - points
    np.testing.assert_allclose((moves * normals).sum(axis=1), pose_slopes(points, normals) @ step, atol=1e-6)


def test_strays_go_and_a_sparse_part_of_the_surface_stays():
    rng = np.random.default_rng(0)
    dense, sparse = rng.uniform(0, 1, (2, 3000, 3)) * (1, 1, 0)
    kept = without_strays(np.r_[dense, sparse[:300] + np.array([1, 0, 0]), rng.uniform(0.1, 1, (60, 3))])
    assert (kept[:, 2] > 0).sum() < 10 and (kept[:, 0] > 1).sum() > 270
