"""Pictures from a file or a network camera, by PyAV, and from a camera on this machine, by OpenCV."""

import contextlib
import itertools
import logging
import os
import time
from collections.abc import Generator, Iterator
from fractions import Fraction
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from zoo.errors import InputError

MAX_FRAME_PIXELS = 40_000_000  # 8K is below it
CAMERA_SECONDS = 30  # of silence, after which a network camera counts as lost
_TRANSPORT_PACKETS = (188, 192, 204)  # bytes; an MPEG transport stream is a whole number of them

Log = list[tuple[int, str, str]]  # FFmpeg's level, the part of it that speaks, and the message

# A demuxer skips what it cannot read, and says so only by logging an error. None of that is ever printed,
# since it can quote a camera's URL.
logging.getLogger("libav").addHandler(logging.NullHandler())
if av.logging.get_level() is None:
    av.logging.set_level(av.logging.ERROR)
av.logging.set_skip_repeated(False)


class Frame(NamedTuple):
    """One upright RGB picture. `time` is in seconds, and `rate` is the video's frames a second."""

    number: int
    time: float
    rate: float
    pixels: np.ndarray


def _usual(rate: float | Fraction | None) -> float:
    return float(rate) if rate and 0.01 <= rate <= 500 else 25.0


def _require_size(picture: av.VideoFrame | av.VideoCodecContext) -> None:
    if picture.width * picture.height > MAX_FRAME_PIXELS:
        raise InputError(f"a frame is larger than {MAX_FRAME_PIXELS // 10**6} megapixels")


class _Decoder:
    """Reads a container's main video to its end, past any damage, and notes whether there was some."""

    def __init__(self, container: InputContainer, log: Log, live: bool) -> None:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise InputError("the video cannot be opened: it holds no pictures in a form that FFmpeg knows")
        _require_size(stream.codec_context)
        stream.thread_type = "SLICE" if live else "AUTO"  # a thread for each frame holds frames back
        self.stream, self.damaged = stream, False
        self._container, self._log = container, log
        if "mp4" in container.format.name:
            log.clear()  # whole files' headers draw errors too, as for a cover picture with no time scale

    def _decode(self, packet: av.Packet | None, begun: bool) -> list[av.VideoFrame]:
        try:
            pictures = self.stream.decode(packet)
        except av.FFmpegError:
            self.damaged |= begun
            return []
        self.damaged |= any(picture.is_corrupt for picture in pictures)
        return pictures

    def _packets(self) -> Iterator[av.Packet]:
        try:
            for packet in self._container.demux():
                self.damaged |= packet.is_corrupt
                if packet.size and packet.stream_index == self.stream.index:
                    yield packet
        except (av.FFmpegError, IndexError):  # damage can look like a stream that the header did not list
            self.damaged = True

    def _read_log(self) -> None:
        readers = self._container.format.name, ""  # the input layer, which has no name, notices a short read
        self.damaged |= any(level <= av.logging.ERROR and name in readers for level, name, _ in self._log)
        self._log.clear()

    def _pictures(self) -> Iterator[av.VideoFrame]:
        begun = False  # a recording may start between key frames, with packets that cannot be decoded
        try:
            for packet in self._packets():
                for picture in self._decode(packet, begun):
                    begun = True
                    yield picture
                self._read_log()
        finally:  # also on an early end: the decoder's threads must be idle when it is freed
            last = self._decode(None, begun)
        self._read_log()
        yield from last

    def frames(self) -> Iterator[Frame]:
        """Each frame, with its time since the first."""
        rate = _usual(self.stream.average_rate or self.stream.guessed_rate)
        converter, start, last = VideoReformatter(), None, -1 / rate
        for number, picture in enumerate(self._pictures()):
            _require_size(picture)
            start = picture.time if start is None else start
            stamp = last if picture.time is None else picture.time - start
            last = stamp if stamp > last else last + 1 / rate  # some containers have no time for some frames
            pixels = converter.reformat(picture, format="rgb24", threads=1).to_ndarray()
            upright = np.ascontiguousarray(np.rot90(pixels, round(picture.rotation / 90)))
            yield Frame(number, round(last, 3), rate, upright)


def _is_short(container: InputContainer, stream: av.VideoStream, last: Frame) -> bool:
    """Whether a file lacks what its format promises, in the two whose demuxers do not notice."""
    if container.format.name == "mpegts":
        return all((container.size or 0) % size for size in _TRANSPORT_PACKETS)
    # Only AVI's count is exact. Others count sound, or frames that an edit has hidden.
    return container.format.name == "avi" and last.time * last.rate + 3 < stream.frames


def file_frames(path: str | os.PathLike[str]) -> Generator[Frame, None, None]:
    """A file's frames, and then an InputError if it is damaged."""
    if not os.path.isfile(path):
        raise InputError("there is no such file")
    last, damaged = None, True
    with (
        av.logging.Capture() as log,
        contextlib.suppress(av.FFmpegError),
        av.open(os.path.abspath(path), metadata_errors="ignore") as container,  # no name is then a protocol
    ):
        decoder = _Decoder(container, log, live=False)
        for last in decoder.frames():
            yield last
        damaged = last is None or decoder.damaged or _is_short(container, decoder.stream, last)
    if last is None:
        raise InputError("the video cannot be opened: it is empty, cut off, or in a form that FFmpeg lacks")
    if damaged:
        raise InputError(
            f"the video is damaged or cut off; the results cover the {last.number + 1:,} frames "
            f"that could be read, up to {last.time:.1f} s"
        )


def _network_frames(url: str) -> Iterator[Frame]:
    options = {"rtsp_flags": "prefer_tcp"}  # over UDP, a lost packet smears the frames after it
    with (
        av.logging.Capture() as log,
        contextlib.suppress(av.FFmpegError, ValueError),  # their messages quote the URL
        av.open(url, options=options, timeout=CAMERA_SECONDS, metadata_errors="ignore") as container,
    ):
        yield from _Decoder(container, log, live=True).frames()


def _device_frames(number: int) -> Iterator[Frame]:
    capture = cv2.VideoCapture(number)
    try:
        rate = _usual(capture.get(cv2.CAP_PROP_FPS))
        for count in itertools.count():
            done, picture = capture.read()
            if not done:
                return
            yield Frame(count, count / rate, rate, cv2.cvtColor(picture, cv2.COLOR_BGR2RGB))
    finally:
        capture.release()


def camera_frames(address: int | str) -> Generator[Frame, None, None]:
    """A camera's frames, timed by their arrival, and then an InputError when it is lost."""
    start, address = None, str(address)
    for frame in _device_frames(int(address)) if address.isdecimal() else _network_frames(address):
        start = start or time.monotonic()
        yield frame._replace(time=round(time.monotonic() - start, 3))
    raise InputError("the camera stopped sending frames" if start else "the camera cannot be opened")
