import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import zoo
from tests import tiny
from tests.support import assert_same, json_lines, loaded, write
from training.expression.__main__ import main
from zoo.tasks.expression.data import labelled_shapes
from zoo.tasks.expression.shapes.files import read_shape


@pytest.fixture
def model():
    return loaded("expression-kasm")


def rms(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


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


def test_landmarks(model):
    neutral, marks = tiny.person(1), model.settings.landmarks
    shape = model.add_expression(neutral, "surprise")
    assert rms(model.neutralise(shape[marks]), neutral[marks]) < 0.4 * rms(shape[marks], neutral[marks])


def test_an_expression_leaves_the_temples_still(model):
    neutral = tiny.person(1)
    moved = np.linalg.norm(model.add_expression(neutral, "surprise", 2) - neutral, axis=1)
    temples = np.argsort(neutral[:, 2] - neutral[:, 1])[:50]
    assert moved[temples].mean() < 0.05 * moved.max()


def test_an_open_jaw_closes_with_its_teeth_and_the_skull_stays(model, data):
    folder = data / "ict-full" / "FaceXModel"
    truth = read_shape(folder / "generic_neutral_mesh.obj").points
    errors = np.linalg.norm(model.neutralise(folder / "jawOpen.obj") - truth, axis=1)
    assert errors[:6706].mean() < 0.04 and errors.max() < 0.2  # centimetres


def test_a_model_for_other_points_keeps_the_pose_too(model, tmp_path):
    rng, base = np.random.default_rng(0), np.random.default_rng(1).uniform(-1, 1, (40, 2))
    drop = np.outer(base[:, 1] < -0.3, [0, -0.4])
    people = base + rng.normal(0, 0.03, (15, 4)).dot(rng.normal(size=(4, 80))).reshape(15, 40, 2)
    for number, face in enumerate(people[:-1]):
        (tmp_path / f"p{number}").mkdir()
        for name, amount in (("neutral", 0), ("happy", rng.uniform(0.5, 1)), ("happy2", rng.uniform(0.2, 1))):
            turn = Rotation.from_rotvec([0, 0, rng.normal()]).as_matrix()[:2, :2] * rng.uniform(1, 9)
            np.save(tmp_path / f"p{number}" / name, (face + amount * drop) @ turn + rng.normal(size=2))
    tuned = model.finetune(tmp_path)
    assert rms(tuned.neutralise(people[-1] + drop), people[-1]) < 0.15 * rms(drop, 0)
    assert tuned.registrar is None


def photo(shape, model, yaw=0.0):
    """The 68 landmarks in pixels, with y down."""
    turned = shape[model.settings.landmarks] @ Rotation.from_rotvec([0.1, yaw, 0.2]).as_matrix()
    return turned[:, :2] * (12, -12) + (300, 200)


@pytest.mark.parametrize("yaw", [0, 0.4])
def test_landmarks_in_2d_are_neutralised_in_their_own_image(model, yaw, tmp_path, served):
    neutral = tiny.person(5)
    truth, smile = photo(neutral, model, yaw), photo(model.add_expression(neutral, "happy", 1.5), model, yaw)
    rows = "".join(f"{x} {y}\n" for x, y in smile)
    file = write(tmp_path / "a.pts", f"version: 1\nn_points: 68\n{{\n{rows}}}\n")
    (result,) = model.predict(file)
    assert result.expression == "happy" and rms(result.points, truth) < 0.4 * rms(smile, truth)
    assert_same(model.predict(file, served("expression-kasm")[0].rest_url)[0], result)
    np.testing.assert_allclose(
        model.neutralise(smile * (-0.01, 0.01)), result.points * (-0.01, 0.01), atol=1e-3
    )
    holed = np.where(np.arange(68)[:, None] % 9, smile, np.nan)
    assert rms(model.repair(holed), smile) < 1.5 and model.predict(holed)[0].missing == 8


def test_people_are_named_from_2d_and_a_stranger_scores_lower(model, tmp_path):
    for seed in range(6):
        (tmp_path / f"p{seed}").mkdir()
        np.save(tmp_path / f"p{seed}" / "a.npy", photo(tiny.person(seed), model))
    probes = [photo(model.add_expression(tiny.person(seed), "happy"), model, 0.1) for seed in (2, 4, 20)]
    first, second, stranger = model.enroll(tmp_path).predict(probes)
    assert (first.identity, second.identity) == ("p2", "p4")
    assert stranger.score < min(first.score, second.score)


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
        lambda s: s[:400],
        lambda s: s[:, :2],
        lambda s: s[:68, :2],
        lambda s: s[:68],
        *(lambda s, at=at: s[:68, :2] * 0 + at for at in (1, 0.3, 1e-9, 777)),
        lambda s: s[:68, :2] * 1e9,
        lambda s: s[:68] * 0 + 1,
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
    main(
        [
            "--quick",
            "--data",
            str(data),
            "--out",
            str(tmp_path),
            "--work",
            str(tmp_path / "work"),
            "--width",
            "100",
        ]
    )
    assert "control, linear" in zoo.load(tmp_path / "expression-kasm").card
