"""Turn a path, bytes or an array into bytes that the graph can decode."""

import contextlib
import io
import os
import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from zoo.errors import InputError
from zoo.vision import formats
from zoo.vision.levels import whole_numbers

IMAGE_SUFFIXES = frozenset(
    [
        ".jpg",
        ".jpeg",
        ".jpe",
        ".jfif",
        ".png",
        ".webp",
        ".bmp",
        ".gif",
        ".tif",
        ".tiff",
        ".pgm",
        ".ppm",
        ".pbm",
        ".pnm",
        ".heic",
        ".heif",
        ".avif",
        ".jp2",
        ".dcm",
        ".dicom",
    ]
)
_HEAD = 132
_BITS_PER_SAMPLE = 258


def _is_served(data: bytes) -> bool:
    return data.startswith((b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n")) or data[:4] + data[8:12] == b"RIFFWEBP"


def _is_dicom(data: bytes) -> bool:
    """By its marker or, in a file with no preamble, by a first tag of group 2 or 8."""
    return data[128:132] == b"DICM" or (data[:2] in (b"\x02\0", b"\x08\0") and data[3:4] == b"\0")


def is_image_file(path: Path) -> bool:
    """Whether a file met in a folder is meant as an image: by its suffix, or else by its start."""
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return True
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD)
    except OSError:
        return True  # reading it will say what is wrong
    return path.name.upper() != "DICOMDIR" and (_is_served(head) or head[128:] == b"DICM")


def patient_key(path: Path) -> str | None:
    """An opaque key that the DICOM files of one patient share, for splitting. None for other files."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        if _is_dicom(file.read(_HEAD)):
            from zoo.vision.dicom import hashed_patient

            return hashed_patient(path)
    return None


def encode_png(pixels: np.ndarray) -> bytes:
    """A PNG of grey, grey and alpha, RGB or RGBA pixels, with no alpha and no metadata."""
    if pixels.ndim not in (2, 3) or not pixels.size or np.atleast_3d(pixels).shape[2] > 4:
        raise InputError(
            f"an image array has shape (height, width) or (height, width, 1 to 4); this has {pixels.shape}"
        )
    formats.require_size(*pixels.shape[:2])
    pixels = np.atleast_3d(pixels)
    pixels = whole_numbers(pixels[..., 0] if pixels.shape[2] < 3 else pixels[..., 2::-1])
    try:
        done, encoded = cv2.imencode(".png", pixels, [cv2.IMWRITE_PNG_COMPRESSION, 1])
    except cv2.error:
        done = False
    if not done:
        raise InputError(f"an image of shape {pixels.shape} cannot be written as a PNG")
    return encoded.tobytes()


def _pixels(image: Image.Image) -> np.ndarray:
    formats.require_size(*image.size)
    image = ImageOps.exif_transpose(image)
    return np.asarray(
        image if image.mode in ("L", "F") or image.mode.startswith("I") else image.convert("RGB")
    )


def _open(data: bytes) -> np.ndarray:
    from pillow_heif import register_heif_opener

    register_heif_opener()
    # Naming the formats keeps Pillow from handing PostScript to an outside program.
    kinds = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF", "HEIF", "JPEG2000")
    with Image.open(io.BytesIO(data), formats=kinds) as image:
        formats.require_size(*image.size)
        if image.format in ("GIF", "TIFF", "WEBP", "PNG"):
            size = image.size  # smaller pages are thumbnails
            if any(page.size == size for page in ImageSequence.Iterator(image) if page.tell()):
                raise InputError(formats.ANIMATED)
            image.seek(0)
        deep_png = image.format == "PNG" and data[24] == 16
        deep_tiff = image.format == "TIFF" and 16 in image.tag_v2.get(_BITS_PER_SAMPLE, ())  # type: ignore[attr-defined]
        if (deep_png or deep_tiff) and image.mode.startswith("RGB"):  # Pillow would drop the low byte
            pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
            if pixels is None:
                raise InputError(formats.DAMAGED)
            return pixels[..., ::-1]
        return _pixels(image)


def decode_pixels(data: bytes) -> np.ndarray:
    """The upright pixels, grey or RGB, 8 or 16 bit, of an image file of any format that we read."""
    if not data:
        raise InputError(formats.EMPTY)
    if _is_dicom(data) and not _is_served(data):
        from zoo.vision.dicom import read_dicom

        return read_dicom(data)
    try:
        with warnings.catch_warnings(action="ignore"):  # of size, which we limit ourselves
            return whole_numbers(_open(data))
    except Image.DecompressionBombError as error:
        raise InputError(formats.TOO_LARGE) from error
    except UnidentifiedImageError as error:
        cut_off = data.startswith((b"II*\0", b"MM\0*")) or data[4:8] == b"ftyp" or _is_served(data)
        raise InputError(formats.DAMAGED if cut_off else formats.NOT_AN_IMAGE) from error
    except (
        OSError,
        ValueError,
        EOFError,
        SyntaxError,
        RuntimeError,
        IndexError,
        TypeError,
    ) as error:
        raise InputError(formats.DAMAGED) from error


def read_file(path: str | os.PathLike[str]) -> bytes:
    """A file's content, or the reason why not."""
    try:
        if os.path.getsize(path) > formats.MAX_FILE_BYTES:
            raise InputError(formats.FILE_TOO_LARGE)
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"the file cannot be read ({str(error.strerror).lower()})") from error
    except ValueError as error:
        raise InputError("this is not a file's path") from error


def read_image(source: object) -> bytes:
    """JPEG, PNG and WebP pass unchanged, for the graph to judge. The rest becomes a PNG."""
    if isinstance(source, Image.Image):
        source = _pixels(source)
    if isinstance(source, str | os.PathLike):
        source = read_file(source)
    if isinstance(source, bytes | bytearray | memoryview):
        data = bytes(source)
        return data if _is_served(data) else encode_png(decode_pixels(data))
    if hasattr(source, "__array__"):
        return encode_png(np.asarray(source))
    raise InputError(f"an image is a path, bytes or an array; this is a {type(source).__name__}")
