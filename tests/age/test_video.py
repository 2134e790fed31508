import contextlib
import http.server
import json
import os
import signal
import subprocess
import sys
import threading
import time
from itertools import groupby

import cv2
import numpy as np
import pytest
from PIL import Image

import zoo
from tests.support import PORTRAIT, encoded, face, json_lines, loaded, write
from zoo.cli.video import VideoFiles
from zoo.tasks.age.video.pooling import AgedPerson
from zoo.tasks.age.video.results import Alert, Counts
from zoo.vision.looks import Look, face_quality
from zoo.vision.video import Camera, Video, is_video_file
from zoo.vision.watching import FrameResult


def scene(*heads):
    """A grey frame with heads, each given as pixels and a corner."""
    frame = np.full((240, 480, 3), 120, np.uint8)
    for pixels, x, y in heads:
        frame[y : y + len(pixels), x : x + len(pixels)] = pixels
    return frame


def clip(path, frames, codec="MJPG"):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 25, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    writer.release()
    return path


def watch(source, **options):
    results = list(loaded("age-fast").watch(source, **options))
    return ([r for r in results if isinstance(r, kind)] for kind in (FrameResult, Alert, Counts))


def tracks(frames):
    return {found.track for frame in frames for found in frame.faces}


@pytest.fixture(scope="module")
def two_heads(tmp_path_factory):
    frames = [scene((face(0, 100), 20 + n, 30), (face(0, 100), 350 - n, 120)) for n in range(40)]
    return clip(tmp_path_factory.mktemp("video") / "two.avi", frames)


def test_a_track_that_the_face_check_refuses_gets_no_age(two_heads, monkeypatch):
    monkeypatch.setattr("zoo.tasks.age.pipeline._LEAST_LOGIT", 100.0)
    frames, alerts, counts = watch(two_heads)
    assert {found.age for frame in frames for found in frame.faces} == {None}
    assert not alerts and counts[-1].counts["unknown"] == 2


def test_the_commands_lines_and_files(two_heads, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = command("predict", "age-fast", two_heads, PORTRAIT, "--json", "--interval", 1, "--out", "out")
    *lines, photo = json_lines(outcome.out)
    frames = [line for line in lines if "event" not in line]
    assert outcome.status == 0 and len(photo["faces"]) == 1
    assert [(line["frame"], line["time"]) for line in frames] == [
        (n, pytest.approx(n / 25)) for n in range(40)
    ]
    assert all([found["track"] for found in line["faces"]] == [1, 2] for line in frames)
    first, last = (line for line in lines if line.get("event") == "counts")
    assert (first["time"], last["final"], sum(last["counts"].values())) == (1, True, 2)
    assert last == lines[-1] and "not everyone who passed" in last["note"]
    (written,) = (path for path in tmp_path.rglob("*") if path.is_file())
    assert written.name == "two.annotated.mp4" and len(list(Video(written))) == 40


def test_alerts_come_once_at_the_users_ages_and_crops_only_on_request(two_heads, tmp_path):
    _, alerts, _ = watch(two_heads, child_age=97, older_age=100, crops=tmp_path / "crops")
    assert sorted((alert.track, alert.event) for alert in alerts) == [(1, "child"), (2, "child")]
    crops = sorted((tmp_path / "crops").iterdir())
    assert [(file.name, file.stat().st_mode & 0o777) for file in crops] == [
        ("track-1.png", 0o600),
        ("track-2.png", 0o600),
    ]
    _, alerts, _ = watch(two_heads, child_age=1, older_age=15, region=(0.5, 0, 1, 1))
    assert [(alert.event, alert.box[0] > 240) for alert in alerts] == [("older_person", True)]


def test_the_users_own_groups(two_heads):
    *_, frame, counts = loaded("age-fast").regrouped("0-97,98+").watch(two_heads)
    assert counts.counts == {"0-97": 2, "98+": 0, "unknown": 0}
    assert list(frame.faces[0].probabilities) == ["0-97", "98+"]


def test_out_replaces_a_file_only_when_told_and_never_the_video(two_heads, tmp_path):
    out = write(tmp_path / "a.mp4", b"mine")
    assert VideoFiles(out, None, [], 1).of("clip.avi")["out"].name == "a-2.mp4"
    assert VideoFiles(out, None, [], 1, [], overwrite=True).of("clip.avi")["out"] == out
    assert VideoFiles(out, None, [], 1, [out], overwrite=True).of(str(out))["out"].name == "a-2.mp4"


def test_fast_walkers_who_cross_keep_their_tracks(tmp_path):
    a, b = face(0, 80), face(3, 90)[:, ::-1]
    frames, _, (counts,) = watch(
        clip(tmp_path / "a.avi", [scene((a, 12 * n, 70), (b, 385 - 12 * n, 75)) for n in range(32)])
    )
    assert [[found.track for found in frames[n].faces] for n in (0, -1)] == [[1, 2], [2, 1]]
    assert sum(counts.counts.values()) == 2


def test_a_short_absence_keeps_the_track_and_a_small_face_is_unknown(tmp_path):
    there, gone, small = scene((face(0, 100), 50, 50)), scene(), scene((face(0, 38), 300, 100))
    frames, _, (counts,) = watch(
        clip(tmp_path / "a.avi", [there] * 8 + [gone] * 12 + [there] * 8 + [gone] * 45 + [small] * 20)
    )
    assert tracks(frames[:28]) == {1} and not tracks(frames[8:20])
    (last,) = frames[-1].faces
    assert (last.track, last.group, last.age) == (2, "unknown", None)
    assert (counts.counts["unknown"], sum(counts.counts.values())) == (1, 2)


def test_a_cut_off_video_gives_its_results_and_an_error(two_heads, command, tmp_path):
    cut = write(tmp_path / "cut \u00e9.avi", two_heads.read_bytes()[: two_heads.stat().st_size // 2])
    outcome = command(
        "predict", "age-fast", cut, write(tmp_path / "empty.mp4", b""), "--json", "--out", tmp_path
    )
    *frames, counts, damaged, empty = json_lines(outcome.out)
    assert outcome.status == 1 and 10 < len(frames) < 30 and counts["final"]
    assert "damaged or cut off" in damaged["error"] and "cannot be opened" in empty["error"]
    assert len(list(Video(tmp_path / "cut \u00e9.annotated.mp4"))) > 10


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "mp4v"), ("a.avi", "XVID"), ("a.ts", "mp4v")])
def test_damage_is_told_from_a_whole_file(tmp_path, name, codec):
    whole = clip(tmp_path / name, [scene((face(n, 100), 4 * n, 50)) for n in range(30)], codec)
    content = whole.read_bytes()
    assert len(list(Video(whole))) == 30 and is_video_file(write(tmp_path / "no suffix", content))
    with pytest.raises(zoo.InputError, match="damaged or cut off"):
        list(Video(write(whole, content[: len(content) // 2 + 7])))


def test_a_still_gif_is_a_photo_and_a_video_needs_watch(two_heads, tmp_path):
    assert not is_video_file(write(tmp_path / "still.gif", encoded(face(), "GIF")))
    with pytest.raises(zoo.InputError, match="is a video"):
        loaded("age-fast").predict(two_heads)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--region", "left"), "four numbers"),
        (("--region", "9,9,1,1"), "top left corner"),
        (("--region", "900,0,999,99"), "outside the frame"),
        (("--child-age", 60), "must be below"),
        (("--server", "http://127.0.0.1:1"), "Leave out --server"),
    ],
)
def test_a_mistake_gets_a_sentence(two_heads, command, words, message):
    outcome = command("predict", "age-fast", two_heads, *words)
    assert outcome.status == 1 and message in outcome.err


def test_a_camera_until_ctrl_c():
    picture = encoded(scene((face(0, 100), 50, 50)), "JPEG")

    class Stream(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(picture)}\r\n\r\n".encode()
            with contextlib.suppress(OSError):
                while True:
                    self.wfile.write(head + picture + b"\r\n")
                    time.sleep(0.02)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Stream) as camera:
        threading.Thread(target=camera.serve_forever, daemon=True).start()
        url = f"http://ann:secret@127.0.0.1:{camera.server_port}/live"
        words = [sys.executable, "-m", "zoo", "predict", "age-fast", "--camera", url, "--json"]
        with subprocess.Popen(
            words, stdout=subprocess.PIPE, env={**os.environ, "no_proxy": "127.0.0.1"}
        ) as process:
            lines = [process.stdout.readline() for _ in range(10)]
            process.send_signal(signal.SIGINT)
            lines += process.stdout.readlines()
        camera.shutdown()
    last = json.loads(lines[-1])
    assert process.returncode == 0 and last["final"] and sum(last["counts"].values()) == 1
    assert last["input"] == str(Camera(url)) and b"secret" not in b"".join(lines)


def bell(age):
    years = np.exp(-0.5 * ((np.arange(101) - age) / 4) ** 2)
    return years / years.sum()


@pytest.mark.parametrize("seed", range(5))
def test_pooling_is_steady_and_follows_the_good_looks(seed):
    rng, person, groups = np.random.default_rng(seed), AgedPerson(1), []
    for n in range(60):
        person.add(Look(bell(rng.normal(35.5, 3)), 1.0, n))
        person.add(Look(bell(70), 0.01, n))
        groups.append(person.group)
    assert person.age == pytest.approx(35.5, abs=1.5) and len(list(groupby(groups[10:]))) <= 2
    assert [person.add(Look(bell(4), 1.0, 60)) for _ in range(2)] == [True, False]


def test_a_small_blurred_or_turned_face_counts_for_less():
    crop, box = face(0, 96), np.array([0, 0, 80, 100])
    front = np.array([[20, 30], [60, 30], [40, 50], [25, 70], [55, 70]], float)
    turned = front + np.array([[0, 0], [0, 0], [18, 0], [0, 0], [0, 0]])
    worse = [(crop, box / 3, front), (cv2.GaussianBlur(crop, (0, 0), 4), box, front), (crop, box, turned)]
    assert max(face_quality(*look) for look in worse) < face_quality(crop, box, front) / 2


def test_three_people_walk_up(data):
    frames, _, (counts,) = watch(data / "samples" / "walking.gif")
    assert tracks(frames) == {1, 2, 3} and sum(counts.counts.values()) == 3
    for track in (1, 2, 3):
        groups = [found.group for frame in frames for found in frame.faces if found.track == track]
        assert len(groups) == 41 and len(list(groupby(groups))) <= 2


def test_a_child_in_an_adults_place_is_a_new_track_and_an_alert(data, tmp_path):
    adult, child = (np.asarray(Image.open(min((data / "utkface").glob(f"{age}_1_0_*")))) for age in (30, 3))
    frames, alerts, _ = watch(
        clip(tmp_path / "a.avi", [scene((adult, 90, 40))] * 30 + [scene((child, 90, 40))] * 40)
    )
    assert tracks(frames) == {1, 2} and [(alert.track, alert.event) for alert in alerts] == [(2, "child")]
