"""One walk gives one answer however it is stored."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import zoo
from tests.support import loaded, write
from zoo.tasks.gait.data import read_walk
from zoo.tasks.gait.skeletons.joints import JOINTS
from zoo.tasks.gait.skeletons.simulate import simulated_walk

WALK = simulated_walk(3).round(4)
SDK = [f"{joint.split()[-1].title()}{joint.split()[0].title() * (' ' in joint)}" for joint in JOINTS]
SDK[0], SDK[2] = "HipCenter", "ShoulderCenter"
ORDER = np.random.default_rng(0).permutation(20)
V2 = np.concatenate([WALK[:, :2], WALK[:, [2]] + 0.05, WALK[:, 3:], WALK[:, [2, 7, 7, 11, 11]]], 1)


def text(rows, separator=",", header=()):
    return "\n".join(separator.join(map(str, row)) for row in (*header, *rows)) + "\n"


def long_rows():
    return [(frame, joint, *WALK[frame, joint]) for frame in range(len(WALK)) for joint in ORDER]


def timed(rows):
    return [(f"{n / 30:.3f}", *row) for n, row in enumerate(rows)]


FILES = {
    "KGBD": text([(SDK[j], *xyz) for _, j, *xyz in long_rows()], ";"),
    "decimal commas": text([(JOINTS[j], *xyz) for _, j, *xyz in long_rows()], ";").replace(".", ","),
    "long, by joint, under a title": text(
        [(z, SDK[j].upper(), f, x, y) for f, j, x, y, z in sorted(long_rows(), key=lambda row: row[1])],
        header=[["Walk 3"], [], ["Z (m)", "Joint", "Frame", "X (m)", "Y (m)"]],
    ),
    "a spreadsheet's minus": text([(SDK[j], *xyz) for _, j, *xyz in long_rows()]).replace("-", "\u2212"),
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
    "wide, bare": text(timed(WALK.reshape(-1, 60)), "\t").replace("\n", "\t\r\n\r\n"),
}
V2_FILES = {
    "bare": text(V2.reshape(-1, 75)),
    "numbered": text(timed([v for j, xyz in enumerate(f) for v in (float(j), *xyz)] for f in V2), "\t"),
    "long, bare": text(V2[:100].reshape(-1, 3)),
}


def template(source):
    ((row, _),) = loaded("gait-embed").ask("serving_default", [source])
    assert not isinstance(row, str), row
    return row["template"]


@pytest.mark.parametrize("form", FILES)
def test_every_layout_gives_the_same_frames(form, tmp_path):
    np.testing.assert_array_equal(read_walk(write(tmp_path / "walk.csv", FILES[form])), WALK)


@pytest.mark.parametrize("form", V2_FILES)
def test_kinect_v2_layouts(form, tmp_path):
    frames = read_walk(write(tmp_path / "walk.tsv", V2_FILES[form]))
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
    np.testing.assert_allclose(template(changed), template(WALK), atol=2e-3)


def test_missing_joints_change_little():
    holed = WALK * (np.random.default_rng(0).random((150, 20, 1)) > 0.04)
    assert template(holed) @ template(WALK) > 0.97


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
        (WALK[:, :17], "20 joints"),
    ],
)
def test_what_cannot_be_judged_says_why(frames, cause):
    with pytest.raises(zoo.InputError, match=cause):
        loaded("gait-embed").predict(frames)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (FILES["KGBD"].replace(SDK[ORDER[0]], "Tail"), "'Tail' is not the name"),
        (FILES["wide, named"].replace("\n0.100,", "\n0.100,1,"), "line 5 has more cells"),
        (FILES["long, bare"].replace(" ", " x", 1)[:40] + "\n" + "1 2 3\n1 x 3\n", "not a number"),
    ],
    ids=["joint", "cells", "text"],
)
def test_a_bad_table_says_where(content, cause, tmp_path):
    with pytest.raises(zoo.InputError, match=cause):
        read_walk(write(tmp_path / "walk.csv", content))


def test_the_real_kinect_v2_walk(command, data, tmp_path):
    done = command("predict", "gait-embed", data / "samples" / "kinect_v2_walk.csv", "--plot", tmp_path)
    assert "2 gait cycle(s)" in done.out and (tmp_path / "kinect_v2_walk.plot.png").exists()
