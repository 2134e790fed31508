"""The limits on an image file, and the words that refuse one, in Python and in the graph alike."""

from zoo.errors import InputError

MAX_PIXELS = 120_000_000
MAX_FILE_BYTES = 1_000_000_000

EMPTY = "the file is empty"
TRUNCATED = "the image is truncated: the file ends before the picture does"
DAMAGED = "the image is damaged or truncated, and cannot be decoded"
ANIMATED = "the file holds several frames, not one still image"
TOO_LARGE = f"the image is larger than {MAX_PIXELS // 1_000_000} megapixels"
FILE_TOO_LARGE = f"the file is larger than {MAX_FILE_BYTES // 10**9} GB"
NOT_AN_IMAGE = "the file is not an image (JPEG, PNG, WebP, BMP, GIF, TIFF, PGM, HEIC, AVIF or DICOM)"
NOT_SERVED = (
    "the file is not an image in JPEG, PNG, WebP, GIF or 24-bit BMP; `zoo convert` makes a PNG of others"
)


def require_size(height: int, width: int) -> None:
    """Raise if an image of this size is past the limit."""
    if height * width > MAX_PIXELS:
        raise InputError(TOO_LARGE)
