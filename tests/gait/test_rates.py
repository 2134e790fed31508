"""A walk gives the same person at any frame rate."""

import numpy as np
import pytest

import zoo
from tests import tiny
from tests.gait.forms import SDK, WALK, at_rate, flat, text, timed, titles
from tests.support import json_lines, loaded, write
from zoo.tasks.gait.data import read_walk
from zoo.tasks.gait.skeletons.simulate import simulated_walk

CLOCKS = {
    "Time (s)": lambda seconds: f"{12 + seconds:.4f}",
    "timestamp_ms": lambda seconds: round(1.7e12 + 1e3 * seconds),
    "timestamp_usec": lambda seconds: round(1e6 * seconds),
    "RelativeTime": lambda seconds: round(1e7 * (500 + seconds)),
    "t": lambda seconds: round(1.7e18 + 1e9 * seconds),
    "datetime": lambda seconds: str(np.datetime64("2024-01-02T23:59:58.000") + round(1e3 * seconds)),
}


def with_clock(walk, stamps, title="time"):
    return text(
        [(stamp, *row) for stamp, row in zip(stamps, flat(walk), strict=True)], ",", [[title, *titles(SDK)]]
    )


@pytest.fixture(scope="module")
def staff(tmp_path_factory):
    tiny.walks((folder := tmp_path_factory.mktemp("rates")) / "walks", people=5)
    return zoo.load(loaded("gait-embed").enroll(folder / "walks").save(folder / "staff")), folder / "staff"


@pytest.mark.parametrize("title", CLOCKS)
@pytest.mark.parametrize("fps", [15, 60])
def test_a_time_column_is_read_in_any_unit(title, fps, tmp_path):
    walk = at_rate(WALK, fps)
    content = with_clock(walk, [CLOCKS[title](n / fps) for n in range(len(walk))], title)
    frames, places = read_walk(write(tmp_path / "walk.csv", content))
    np.testing.assert_allclose(places, np.arange(len(places)) * fps / 30, atol=0.1)
    assert np.abs(frames - WALK[: len(frames)]).mean() < 0.004


def test_untitled_times_count_but_frame_numbers_and_durations_do_not(tmp_path):
    walk, chance = at_rate(WALK, 60), np.random.default_rng(0)
    assert len(read_walk(write(tmp_path / "a.csv", text(timed(flat(walk), 60)))).frames) == 149
    for stamps in (range(len(walk)), chance.uniform(0.01, 0.02, len(walk)), [0] * len(walk)):
        assert read_walk(write(tmp_path / "b.csv", with_clock(walk, stamps))).places is None


def test_dropped_frames_and_a_coarse_clock_are_evened_out(tmp_path):
    kept = np.flatnonzero((np.random.default_rng(0).random(150) > 0.25) | (np.arange(150) % 149 == 0))
    frames = read_walk(write(tmp_path / "a.csv", with_clock(WALK[kept], kept / 30))).frames
    assert np.abs(frames - WALK).mean() < 0.004
    walk = at_rate(WALK, 60)
    coarse = read_walk(write(tmp_path / "b.csv", with_clock(walk, np.arange(len(walk)) // 60)))
    assert len(coarse.frames) == pytest.approx(150, abs=10)


def test_unusable_times_say_why_and_fps_stands_in(tmp_path):
    restarted = write(tmp_path / "a.csv", with_clock(WALK, np.arange(150) % 100 / 30))
    with pytest.raises(zoo.InputError, match="line 102: the time runs backwards"):
        read_walk(restarted)
    assert read_walk(restarted, fps=30).places is None
    with pytest.raises(zoo.InputError, match="5 frames a second, and needs at least 10"):
        read_walk(write(tmp_path / "b.csv", with_clock(WALK, np.arange(150) / 5)))


@pytest.mark.parametrize("fps", [12, 15, 25, 60, 120])
def test_the_person_and_the_cycles_are_the_same_whether_or_not_the_rate_is_stated(fps, staff, tmp_path):
    walk = simulated_walk(2, 8)
    changed = at_rate(walk, fps)
    file = write(tmp_path / "walk.csv", with_clock(changed, np.arange(len(changed)) / fps))
    usual, *results = staff[0].predict([walk, changed, file])
    for result in results:
        assert result.identity == usual.identity == "walker 2"
        starts = np.array(result.cycles)[:, :1] * 30 / fps
        assert np.abs(starts - np.array(usual.cycles)[:, 0]).min(axis=1).max() <= 3


def test_fps_is_an_option_of_load_and_of_the_command(staff, command, tmp_path):
    np.save(file := tmp_path / "walk.npy", at_rate(simulated_walk(4, 8), 60))
    (found,) = json_lines(command("predict", staff[1], file, "--fps", 60, "--json", "--plot", tmp_path).out)
    assert found["identity"] == "walker 4" and 60 < np.diff(found["cycles"]).mean() < 84
    model = zoo.load(staff[1], fps=60)
    assert len(model.read(file)["frames"]) == len(model.enroll().read(file)["frames"]) == 149
    for fps in (0, 5, float("nan"), "fast"):
        with pytest.raises(zoo.ModelError, match="fps is a frame rate"):
            zoo.load("gait-ols", fps=fps)
