"""The frames of a video file or a camera, decoded in a thread while the caller works on the last one."""

import contextlib
import os
import re
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from zoo.data.urls import hide_password
from zoo.vision.ahead import ahead

if TYPE_CHECKING:
    from zoo.vision.video_decoder import Frame

_SUFFIX = re.compile(
    r"\.(mp4|m4v|mov|avi|mkv|webm|wmv|asf|flv|mpe?g|m2?ts|3g[p2]|ogv|mxf|vob|dav|dv|y4m|mjpe?g|h?26[45]|hevc)",
    re.IGNORECASE,
)
_START = re.compile(
    rb"....(ftyp(?!hei|hev|mif|msf|avi|M4A|crx)|moov|mdat)|RIFF....AVI |\x1aE\xdf\xa3|FLV\x01|0&\xb2u"
    rb"|\0\0\x01[\xba\xb3]|\0\0\0\x01[\x09\x27\x40\x46\x67]|G.{187}G.{187}G.{187}G",
    re.DOTALL,
)
_AHEAD = 3  # frames of a file that may wait for the caller


@dataclass(frozen=True, repr=False)
class Camera:
    """A camera on this machine by its number, or a network camera by its URL."""

    address: int | str = 0

    def __str__(self) -> str:
        """Its name, without a URL's login, password or query."""
        return "camera " + re.sub(r"(?<=//).*@|\?.*", "", hide_password(str(self.address)), flags=re.DOTALL)

    def __repr__(self) -> str:
        return f"<{self}>"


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
    """Yields a source's frames, then raises InputError if it was damaged or a camera was lost.

    A camera's frames are dropped while the caller is busy, so that it does not fall behind.
    """

    def __init__(self, source: str | os.PathLike[str] | Camera) -> None:
        self._source, self.stopped = source, False

    def stop(self) -> None:
        """End the frames with no error. A signal handler or another thread may call this."""
        self.stopped = True

    def __iter__(self) -> "Generator[Frame, None, None]":
        from zoo.vision.video_decoder import camera_frames, file_frames  # a photo need not wait for PyAV

        if isinstance(self._source, Camera):
            return ahead(camera_frames(self._source.address), 1, lambda: self.stopped, drop=True)
        return ahead(file_frames(self._source), _AHEAD, lambda: self.stopped)
