"""Decoding: whole files, damaged ones, and cameras."""

import http.server
import logging
import threading
import traceback

import av
import cv2
import numpy as np
import pytest

import zoo
from tests.support import write
from zoo.vision.ahead import ahead
from zoo.vision.video import Camera, Video

FRAMES = 36
SCENERY = cv2.resize(np.random.default_rng(0).integers(0, 256, (16, 30, 3), np.uint8), (300, 160))
FORMS = {
    "fast.mp4": ("libx264", {"movflags": "faststart"}),
    "a.mkv": ("libx264", {}),
    "unfinished.mkv": ("libx264", {"live": "1"}),
    "a.webm": ("libvpx", {}),
    "a.avi": ("mpeg4", {}),
    "a.ts": ("libx264", {}),
    "a.flv": ("libx264", {}),
    "a.mpg": ("mpeg2video", {}),
}


def picture(number):
    return np.ascontiguousarray(SCENERY[number : number + 96, 3 * number : 3 * number + 160])


def encode(path, codec="libx264", options=None, turn=0):
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, 25, {"g": "12", "threads": "1", "b": "1M"})
        stream.width, stream.height = 160, 96
        if turn:
            stream.set_display_rotation(turn)
        for number in range(FRAMES):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture(number), "rgb24")))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("name", FORMS)
def test_a_whole_file_gives_every_frame_and_a_damaged_one_an_error(tmp_path, name, capfd):
    content = encode(tmp_path / name, *FORMS[name]).read_bytes()
    frames = list(Video(tmp_path / name))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(FRAMES) / 25)
    assert np.abs(frames[-1].pixels - picture(FRAMES - 1).astype(int)).mean() < 8
    middle, gap = len(content) * 3 // 5 + 7, len(content) // 8
    for damaged in (content[:middle], content[:middle] + content[middle + gap :]):
        with pytest.raises(zoo.InputError, match="damaged or cut off; the results cover"):
            list(Video(write(tmp_path / name, damaged)))
    assert not capfd.readouterr().err


@pytest.mark.parametrize("name", ["fast.mp4", "a.mkv", "a.avi", "a.ts"])
def test_random_damage_gives_frames_or_an_input_error(tmp_path, name):
    content, rng = encode(tmp_path / name, *FORMS[name]).read_bytes(), np.random.default_rng(0)
    refused = 0
    for _ in range(12):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(rng.choice([600, len(content)]), size=20)] = rng.integers(256)
        try:
            assert list(Video(write(tmp_path / name, damaged.tobytes())))
        except zoo.InputError:
            refused += 1
    assert refused


def test_a_recording_that_starts_between_key_frames_is_whole(tmp_path):
    with av.open(encode(tmp_path / "a.ts")) as container:
        start = [packet.pos for packet in container.demux()][4]
    late = write(tmp_path / "late.ts", (tmp_path / "a.ts").read_bytes()[start:])
    assert len(list(Video(late))) == FRAMES - 12


def test_a_phones_video_is_turned_upright(tmp_path):
    first = next(iter(Video(encode(tmp_path / "a.mp4", turn=-90))))
    wanted = cv2.VideoCapture(str(tmp_path / "a.mp4")).read()[1][..., ::-1]
    assert first.pixels.shape == (160, 96, 3) and np.abs(first.pixels - wanted.astype(int)).mean() < 3


def test_sound_alone_is_no_video(tmp_path):
    with av.open(tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream("pcm_s16le", 8000, layout="mono")
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), "s16", "mono")
        sound.sample_rate = 8000
        container.mux(stream.encode(sound))
    with pytest.raises(zoo.InputError, match="holds no pictures"):
        list(Video(tmp_path / "a.mkv"))


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://ann:sesame@door/live",
        "rtsp://ann:open@ses/ame?sesame@door/live",
        "http://door/video?user=ann&pwd=open@sesame",
        "rtsp://door/user=ann&password=sesame&channel=1",
        "ann:sesame@door",
    ],
)
def test_a_cameras_name_has_no_password(url):
    assert "sesame" not in f"{Camera(url)} {Camera(url)!r}"


def test_a_camera_that_refuses_leaks_no_password(caplog, capfd, monkeypatch):
    class Refusal(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(401)

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    caplog.set_level(logging.DEBUG, "libav")
    with http.server.HTTPServer(("127.0.0.1", 0), Refusal) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        camera = Camera(f"http://ann:sesame@127.0.0.1:{server.server_port}/live?pwd=sesame")
        with pytest.raises(zoo.InputError, match="cannot be opened") as caught:
            list(Video(camera))
        server.shutdown()
    assert "sesame" not in "".join(
        [*traceback.format_exception(caught.value), caplog.text, *capfd.readouterr()]
    )


def test_leaving_early_ends_the_thread_and_closes_the_source():
    closed, threads = [], threading.active_count()

    def numbers():
        try:
            yield from range(1000)
        finally:
            closed.append(True)

    items = ahead(numbers(), 2, lambda: False)
    assert [next(items), next(items)] == [0, 1]
    items.close()
    assert closed and threading.active_count() <= threads
