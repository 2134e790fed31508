"""The frames of a video file or a camera.

OpenCV decodes them in a process of its own. It tells a caller nothing of damage, and its frame counts are
often wrong, so FFmpeg's log is the only evidence; and a decoder that crashes takes no results with it.
"""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from PIL import Image

from zoo.errors import InputError
from zoo.vision import video_decoder
from zoo.vision.video_decoder import HEADER, SKIPPED

MAX_FRAME_PIXELS = 40_000_000  # 8K is below it
_SUFFIX = re.compile(
    r"\.(mp4|m4v|mov|avi|mkv|webm|wmv|asf|flv|mpe?g|m2?ts|3g[p2]|ogv|mxf|vob|dav|dv|y4m|mjpe?g|h?26[45]|hevc)",
    re.IGNORECASE,
)
_START = re.compile(
    rb"....(ftyp(?!hei|hev|mif|msf|avi|M4A|crx)|moov|mdat)|RIFF....AVI |\x1aE\xdf\xa3|FLV\x01|0&\xb2u"
    rb"|\0\0\x01[\xba\xb3]|\0\0\0\x01[\x09\x27\x40\x46\x67]|G.{187}G.{187}G.{187}G",
    re.DOTALL,
)
_DAMAGE = re.compile(
    b"corrupt|damaged|prematurely|partial file|error while decoding|(error|overflow) at|"
    b"decode failed|invalid NAL|EBML|" + SKIPPED.encode(),
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Camera:
    """A camera on this machine by its number, or a network camera by its URL."""

    address: int | str = 0

    def __str__(self) -> str:
        """Its name, without a URL's password or query."""
        return "camera " + re.sub(r"(?<=//).*@|\?.*", "", str(self.address))


class Frame(NamedTuple):
    """One upright picture, in OpenCV's blue, green and red. `rate` is the video's frames a second."""

    number: int
    time: float
    rate: float
    pixels: np.ndarray


def is_video_file(source: object) -> bool:
    """Whether this is the path of a video: by its start, or else by its suffix. An animated GIF is one."""
    if not isinstance(source, str | os.PathLike) or not os.path.isfile(source):
        return False
    with contextlib.suppress(OSError), open(source, "rb") as file:
        if (head := file.read(600)).startswith(b"GIF8"):
            with contextlib.suppress(Exception), Image.open(file, formats=["GIF"]) as image:
                return bool(getattr(image, "is_animated", False))
        if _START.match(head):
            return True
    return bool(_SUFFIX.fullmatch(Path(source).suffix))


class Video:
    """Yields a source's frames, then raises InputError if it was damaged or a camera was lost."""

    def __init__(self, source: str | os.PathLike[str] | Camera) -> None:
        self._source = source
        self._process: subprocess.Popen[bytes] | None = None
        self._stopped = False

    def stop(self) -> None:
        """End the frames with no error. A signal handler or another thread may call this."""
        self._stopped = True
        if self._process:
            self._process.kill()

    def _frames(self, pipe: IO[bytes]) -> Iterator[Frame]:
        with contextlib.suppress(ImportError, AttributeError, OSError):  # only Linux can widen a pipe
            import fcntl

            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 2**20)
        while not self._stopped and len(header := pipe.read(HEADER.size)) == HEADER.size:
            number, time, rate, height, width = HEADER.unpack(header)
            if height * width > MAX_FRAME_PIXELS:
                raise InputError(f"a frame is larger than {MAX_FRAME_PIXELS // 10**6} megapixels")
            pixels = np.empty((height, width, 3), np.uint8)
            if pipe.readinto(pixels.data) == pixels.nbytes:  # type: ignore[attr-defined]
                yield Frame(number, round(time, 3), rate, pixels)

    def __iter__(self) -> Iterator[Frame]:
        source, last = self._source, None
        if isinstance(source, Camera):
            arguments = ["camera", str(source.address)]
        elif os.path.isfile(source):
            arguments = ["file", os.path.abspath(source)]  # so that no name is taken for a protocol
        else:
            raise InputError("there is no such file")
        with tempfile.TemporaryFile() as log:
            with (
                subprocess.Popen(
                    [sys.executable, "-P", video_decoder.__file__, *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL if isinstance(source, Camera) else log,
                    env={**os.environ, "OPENCV_FFMPEG_LOGLEVEL": "24"},
                    start_new_session=True,  # Ctrl-C is the caller's to handle
                ) as self._process,
                ThreadPoolExecutor(1) as reader,
            ):
                try:
                    assert self._process.stdout
                    frames = self._frames(self._process.stdout)
                    coming = reader.submit(next, frames, None)
                    while frame := coming.result():
                        coming, last = reader.submit(next, frames, None), frame
                        yield frame
                    if self._stopped:
                        return
                    crashed = self._process.wait() != 0
                finally:
                    self._process.kill()
            if isinstance(source, Camera):
                raise InputError(
                    "the camera stopped sending frames" if last else "the camera cannot be opened"
                )
            if last is None:
                raise InputError(
                    "the video cannot be opened: it is empty, cut off, or in a form that OpenCV lacks"
                )
            log.seek(0)
            if crashed or any(map(_DAMAGE.search, log)):
                raise InputError(
                    f"the video is damaged or cut off; the results cover the {last.number + 1:,} frames "
                    f"that could be read, up to {last.time:.1f} s"
                )
