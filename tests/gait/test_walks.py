"""One walk gives one answer however it is stored."""

import itertools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import zoo
from tests.gait.forms import ORDER, PLACES, SDK, V2, WALK, flat, long_rows, text, timed, titles
from tests.support import loaded, write
from zoo.tasks.gait.data import read_walk
from zoo.tasks.gait.skeletons.joints import CORE, HIPS, JOINTS
from zoo.tasks.gait.skeletons.layouts import LAYOUTS

TURNED = np.concatenate([WALK, np.broadcast_to(np.float32([0, 0, 0, 1]), (*WALK.shape[:2], 4))], 2)
QUATERNION = ["Position.X", "Position.Y", "Position.Z", *(f"Orientation.{axis}" for axis in "XYZW")]
OTHER_BODY = WALK * 0.9 + 1

FILES = {
    "KGBD": text([(SDK[j], *xyz) for _, j, *xyz in long_rows()], ";"),
    "decimal commas": text([(JOINTS[j], *xyz) for _, j, *xyz in long_rows()], ";").replace(".", ","),
    "long, by joint, under a title": text(
        [(z, SDK[j].upper(), f, x, y) for f, j, x, y, z in sorted(long_rows(), key=lambda row: row[1])],
        header=[["Walk 3"], [], ["Z (m)", "Joint", "Frame", "X (m)", "Y (m)"]],
    ),
    "a spreadsheet's minus": text([(SDK[j], *xyz) for _, j, *xyz in long_rows()]).replace("-", "\u2212"),
    "a joint in two spellings": text([(SDK[j], *xyz) for _, j, *xyz in long_rows()]).replace(
        "Head", "HEAD.", 2
    ),
    "a row of units": text(long_rows(), header=[["frame", "joint", *"xyz"], ["-", "", "(m)", "(m)", "(m)"]]),
    "long, numbered": text([(f, j + 1, *xyz) for f, j, *xyz in long_rows()], "\t"),
    "long, bare": text(WALK.reshape(-1, 3), " "),
    "wide, named": text(
        timed(WALK[:, ORDER].reshape(-1, 60)),
        header=[["time", *(f"{SDK[j]}_{a}" for j in ORDER for a in "XYZ")]],
    ),
    "wide, by axis": text(
        WALK.transpose(0, 2, 1).reshape(-1, 60), header=[[f"{a}{j}" for a in "xyz" for j in range(1, 21)]]
    ),
    "wide, two header rows": text(
        WALK[:, ORDER].reshape(-1, 60),
        header=[[c for j in ORDER for c in (JOINTS[j], "", "")], list("xyz" * 20)],
    ),
    "joints parted by tabs over orientations": ("\t" * 7).join(SDK)
    + "\n"
    + text(flat(TURNED), ";", [QUATERNION * 20]),
    "y and z named by their x": text(
        np.c_[flat(WALK), WALK[:, 4, 0]],
        header=[[*(cell for name in SDK for cell in (f"{name} X", " Y", " Z ")), "ShoulDX"]],
    ),
    "orientations, states and a joint of no sensor": text(
        np.c_[flat(TURNED), WALK[:, 0]],
        header=[
            [*titles(SDK, axes=["x", "y", "z", "qx", "rot_y", "orientation_z", "state"]), *titles(["Tail"])]
        ],
    ),
    "bare, with orientations": text(timed(flat(TURNED))),
    "one body among empty ones": text(
        [(n, body, *row * (body == 7)) for n, row in enumerate(flat(WALK)) for body in (0, 7)],
        header=[["frame", "TrackingId", *titles(SDK)]],
    ),
    "wide, bare": text(timed(WALK.reshape(-1, 60)), "\t").replace("\n", "\t\r\n\r\n"),
}
V2_FILES = {
    "bare": text(V2.reshape(-1, 75)),
    "numbered": text(timed([v for j, xyz in enumerate(f) for v in (float(j), *xyz)] for f in V2), "\t"),
    "long, bare": text(V2[:100].reshape(-1, 3)),
}


def template(source, name="gait-embed"):
    ((row, _),) = loaded(name).ask("serving_default", [source])
    assert not isinstance(row, str), row
    return row["template"]


@pytest.mark.parametrize("form", FILES)
def test_every_layout_gives_the_same_frames(form, tmp_path):
    np.testing.assert_array_equal(read_walk(write(tmp_path / "walk.csv", FILES[form])).frames, WALK)


@pytest.mark.parametrize("form", V2_FILES)
def test_kinect_v2_layouts(form, tmp_path):
    frames = read_walk(write(tmp_path / "walk.tsv", V2_FILES[form])).frames
    np.testing.assert_array_equal(frames[:100], V2[:100])


@pytest.mark.parametrize(
    "changed",
    [
        WALK * 1000,
        WALK[..., [0, 2, 1]],
        WALK @ Rotation.from_euler("yx", (2.4, 0.2)).as_matrix() + 3,
        V2,
        np.concatenate([np.zeros((9, 20, 3)), WALK, np.full((5, 20, 3), np.nan)]),
    ],
    ids=["millimetres", "z up", "another direction", "v2", "empty frames"],
)
def test_units_axes_and_direction_change_nothing(changed):
    np.testing.assert_allclose(template(changed), template(WALK), atol=2e-2)


def test_missing_joints_change_little():
    holed = WALK * (np.random.default_rng(0).random((150, 20, 1)) > 0.04)
    assert np.linalg.norm(template(holed) - template(WALK)) < 0.5


@pytest.mark.parametrize("layout", PLACES)
def test_every_sensor_gives_the_same_template_by_count_and_by_name(layout, tmp_path):
    walk = WALK[:, PLACES[layout]]
    names, order = LAYOUTS[walk.shape[1]].joints, np.random.default_rng(1).permutation(walk.shape[1])
    named = text(flat(walk[:, order]), header=[titles(np.take(names, order))])
    with_state = np.concatenate([walk, np.ones_like(walk[..., :1])], 2)
    files = [write(tmp_path / f"{n}.csv", t) for n, t in enumerate((named, text(timed(flat(with_state)))))]
    assert LAYOUTS[walk.shape[1]].title == layout
    for source in (walk, with_state, flat(walk), walk.reshape(-1, 3), *files):
        np.testing.assert_allclose(template(source), template(WALK), atol=1e-3)


@pytest.mark.parametrize("name", ["gait-embed", "gait-ols"])
def test_absent_hands_feet_and_spine_change_nothing(name):
    core = WALK * np.isin(range(20), CORE)[:, None]
    np.testing.assert_allclose(template(core, name), template(WALK, name), atol=1e-4)


@pytest.mark.parametrize("places", [range(20), *PLACES.values()], ids=["Kinect v1", *PLACES])
def test_unnamed_columns_are_told_apart_whatever_stands_beside_them(places):
    rng, walk = np.random.default_rng(0), WALK[:, places]
    for size, before, after in itertools.product((3, 4, 7, 8), range(3), range(2)):
        joints = flat(np.concatenate([walk, rng.random((*walk.shape[:2], size - 3))], 2))
        table = np.c_[np.arange(150)[:, None] + np.arange(before), joints, np.ones((150, after))]
        np.testing.assert_array_equal(read_walk(table).frames, walk, str((size, before, after)))


def test_a_server_takes_every_layout(served):
    model, (server, _) = loaded("gait-embed"), served("gait-embed")
    results = model.predict([WALK[:, places] for places in PLACES.values()], server.grpc_url)
    assert [result.cycles for result in results] == [model.predict(WALK)[0].cycles] * len(PLACES)


def test_cycles_are_counted_in_the_inputs_frames():
    plain, padded = loaded("gait-ols").predict([WALK, np.concatenate([np.zeros((10, 20, 3)), WALK])])
    assert np.array_equal(np.add(plain.cycles, 10), padded.cycles)
    assert len(plain.cycles) >= 5 and np.ptp(np.diff(plain.cycles)) <= 2


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (WALK[[0] * 99] + np.random.default_rng(0).normal(0, 0.004, (99, 20, 3)), "standing still"),
        (WALK[:33], "less than one"),
        (WALK[:5], "less than one"),
        (WALK[:0], "less than one"),
        (WALK[:, ORDER], "not form a human skeleton"),
        (np.random.default_rng(0).normal(size=(99, 20, 3)), "not form a human skeleton"),
        (WALK * (np.arange(20) != 14)[:, None], "left ankle is missing"),
        (WALK[:, :16], "20 .Kinect v1"),
        (WALK[:, :17], "not form a human skeleton"),
        (WALK[..., 1:], "two dimensions"),
        (flat(WALK[..., 1:]), "two dimensions"),
        (WALK[..., ::-1] * (1, 1, 0), "two dimensions"),
        (
            WALK[..., ::-1] * (300, 300, 0) + np.random.default_rng(0).random((150, 20, 1)) * (0, 0, 1),
            "two dim",
        ),
        (
            (WALK - WALK[:, HIPS].mean(1, keepdims=True)) * (0.5, -0.5, 0.5) + (0.5, 0.5, 0),
            "places in an image",
        ),
        (WALK * 10, "no metric scale"),
        (np.stack([WALK, OTHER_BODY], 1).reshape(-1, 20, 3), "take turns between 2 bodies"),
    ],
)
def test_what_cannot_be_judged_says_why(frames, cause):
    with pytest.raises(zoo.InputError, match=cause):
        loaded("gait-embed").predict(frames)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (FILES["KGBD"].replace("Head", "Tail"), "head joint is missing, and 'Tail' is not the name"),
        (FILES["wide, named"].replace("\n0.100,", "\n0.100,1,"), "line 5 has more cells"),
        (FILES["long, bare"].replace(" ", " x", 1)[:40] + "\n" + "1 2 3\n1 x 3\n", "not a number"),
        (
            text([["".join(f"{x};{y};{z};{n}" for n, (x, y, z) in zip(SDK, f, strict=True))] for f in WALK]),
            "line 1: ",
        ),
        (text(flat(WALK[..., :2]), header=[titles(SDK, axes="xy")]), "two dimensions"),
        (text([row[:4] for row in long_rows()], header=[["frame", "joint", "x", "y"]]), "two dimensions"),
        (
            text(
                [
                    (n, body, *flat(walk)[n])
                    for n in range(150)
                    for body, walk in ((4, WALK), (9, OTHER_BODY))
                ],
                header=[["frame", "body_id", *titles(SDK)]],
            ),
            "2 bodies, '4' and '9'",
        ),
        (
            text(
                [
                    (body, *row)
                    for body, walk in (("Ann", WALK), ("Bo", OTHER_BODY))
                    for row in long_rows(walk)
                ],
                header=[["Person", "frame", "joint", *"xyz"]],
            ),
            "2 bodies, 'Ann' and 'Bo'",
        ),
        (
            text(
                np.c_[flat(WALK), flat(OTHER_BODY)],
                header=[titles(f"Body{n} {j}" for n in "12" for j in SDK)],
            ),
            "2 bodies, 'body1' and 'body2'",
        ),
        (
            text(long_rows() + long_rows(OTHER_BODY), header=[["frame", "joint", *"xyz"]]),
            "line 3002: a frame has",
        ),
    ],
    ids=[
        "joint",
        "cells",
        "text",
        "run together",
        "wide 2D",
        "long 2D",
        "ids",
        "names",
        "side by side",
        "no ids",
    ],
)
def test_a_bad_table_says_where(content, cause, tmp_path):
    with pytest.raises(zoo.InputError, match=cause):
        read_walk(write(tmp_path / "walk.csv", content))


def test_the_real_kinect_v2_walk(command, data, tmp_path):
    done = command("predict", "gait-embed", data / "samples" / "kinect_v2_walk.csv", "--plot", tmp_path)
    assert "2 gait cycle(s)" in done.out and (tmp_path / "kinect_v2_walk.plot.png").exists()
