"""One photo, however it was saved, reaches the network as the same pixels."""

import struct
import zlib

import cv2
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from pillow_heif import register_heif_opener

from tests.support import assert_same, encoded, face, loaded, write
from zoo import InputError
from zoo.vision import formats
from zoo.vision.decode import decode_photo
from zoo.vision.files import decode_pixels, read_image
from zoo.vision.header import read_header

register_heif_opener()

PIXELS = face()[:, 8:120]
PHOTO = Image.fromarray(PIXELS)
GREY = PHOTO.convert("L")
STORED_AS = dict(
    zip(
        range(2, 9),
        [
            "FLIP_LEFT_RIGHT",
            "ROTATE_180",
            "FLIP_TOP_BOTTOM",
            "TRANSPOSE",
            "ROTATE_90",
            "TRANSVERSE",
            "ROTATE_270",
        ],
        strict=True,
    )
)
SCALAR = [tf.TensorSpec([], tf.string)]
decoded = tf.function(lambda data: decode_photo(data, read_header(data)), SCALAR, autograph=False)
status = tf.function(lambda data: read_header(data).status, SCALAR, autograph=False)


def turned(orientation, kind, **options):
    exif = Image.Exif()
    exif[0x0112] = orientation
    image = PHOTO.transpose(Image.Transpose[STORED_AS[orientation]]) if orientation > 1 else PHOTO
    return encoded(image, kind, exif=exif, **options)


def distance(source, wanted):
    return np.abs(decoded(read_image(source)).numpy() - np.asarray(wanted.convert("RGB"), float)).mean()


def deep(scale):
    return cv2.imencode(".png", np.rint(PIXELS[..., ::-1] * float(scale)).astype(np.uint16))[1].tobytes()


def huge_png():
    header = b"IHDR" + struct.pack(">IIBBBBB", 20_000, 6_001, 8, 0, 0, 0, 0)
    return encoded(PHOTO)[:12] + header + struct.pack(">I", zlib.crc32(header)) + encoded(PHOTO)[33:]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_every_orientation(kind, orientation):
    assert distance(turned(orientation, kind, **{"quality": 95} if kind != "TIFF" else {}), PHOTO) < 4


SAVED = {
    "array": (PIXELS, PHOTO, 0),
    "floats": (PIXELS / 255, PHOTO, 0),
    "Pillow image": (PHOTO, PHOTO, 0),
    "grey PNG": (encoded(GREY), GREY, 0),
    "grey JPEG": (encoded(GREY, "JPEG", quality=95), GREY, 2),
    "grey and alpha": (encoded(PHOTO.convert("LA")), GREY, 0),
    "palette": (encoded(PHOTO.quantize()), PHOTO.quantize(), 0),
    "RGBA": (encoded(PHOTO.convert("RGBA")), PHOTO, 0),
    "CMYK": (encoded(PHOTO.convert("CMYK"), "JPEG", quality=95), PHOTO, 2),
    "progressive": (encoded(PHOTO, "JPEG", quality=95, progressive=True), PHOTO, 4),
    "16-bit": (deep(257), PHOTO, 0),
    "12 bits in 16": (deep(4095 / 255), PHOTO, 0),
    "WebP": (encoded(PHOTO, "WEBP", lossless=True), PHOTO, 0),
    "BMP": (encoded(PHOTO, "BMP"), PHOTO, 0),
    "GIF": (encoded(GREY, "GIF"), GREY, 0),
    "TIFF": (encoded(PHOTO, "TIFF"), PHOTO, 0),
    "16-bit TIFF": (encoded(np.asarray(GREY, np.uint16) * 257, "TIFF"), GREY, 0),
    "PGM": (encoded(GREY, "PPM"), GREY, 0),
    "HEIC": (encoded(PHOTO, "HEIF", quality=95), PHOTO, 3),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving(form):
    source, wanted, allowed = SAVED[form]
    assert distance(source, wanted) <= allowed


def test_a_path_bytes_an_array_and_a_server_agree(tmp_path, served):
    model, (server, _) = loaded("age-fast"), served("age-fast")
    (wanted,) = model.predict(PIXELS)
    sources = [
        write(tmp_path / "фото 1.png", turned(6, "PNG")),
        turned(7, "PNG"),
        deep(257),
        SAVED["TIFF"][0],
    ]
    for url in (None, server.rest_url):
        for result in model.predict(sources, url):
            assert_same(result, wanted)


JPEG = encoded(PHOTO, "JPEG")
BAD = {
    "empty": (b"", "is empty"),
    "text": (b"<html>Not found</html>", "not an image"),
    "cut JPEG": (JPEG[:-900], "truncated"),
    "cut PNG": (encoded(PHOTO)[:-900], "truncated"),
    "cut WebP": (encoded(PHOTO, "WEBP")[:-200], "truncated"),
    "cut TIFF": (encoded(PHOTO, "TIFF")[:-900], "truncated"),
    "spoilt PNG": (encoded(PHOTO)[:200] + bytes(100) + encoded(PHOTO)[300:], "damaged"),
    "huge PNG": (huge_png(), "larger than 120 megapixels"),
    "huge PGM": (b"P5 20000 6001 255 " + bytes(100), "larger than 120 megapixels"),
    "animation": (encoded(GREY, "GIF", save_all=True, append_images=[GREY.rotate(90)]), "is a video"),
}


@pytest.mark.parametrize("form", BAD)
def test_a_bad_file_gets_an_error_that_names_it_and_the_cause(form, tmp_path, served):
    content, cause = BAD[form]
    file, (server, _) = write(tmp_path / "photo.jpg", content), served("age-fast")
    for url in (None, server.rest_url, server.grpc_url):
        bad, good = loaded("age-fast").stream([file, PIXELS], url)
        assert bad.error.startswith(str(file)) and cause in bad.error
        assert len(good.faces) == 1


@pytest.mark.parametrize(
    "array", [np.zeros(5), np.zeros((4, 4, 7)), -np.ones((9, 9)), np.full((9, 9), np.nan)]
)
def test_an_array_that_is_no_image(array):
    with pytest.raises(InputError):
        read_image(array)


def with_pixel(pixels, value):
    changed = pixels.astype(np.float32)
    changed[0, 0, 0] = value
    return changed


@pytest.mark.parametrize("white", [1, 255, 65535])
@pytest.mark.parametrize("share", [1.001, 1.2, -0.1])
def test_a_small_overshoot_gives_the_clean_image(white, share):
    got = decode_pixels(read_image(with_pixel(PIXELS * (white / 255), share * white)))
    np.testing.assert_array_equal(got[1:] // (257 if white > 255 else 1), PIXELS[1:])
    assert got[0, 0, 0] == np.iinfo(got.dtype).max * (share > 0)


def test_a_sharp_image_resized_as_floats():
    sharp = np.clip((PIXELS / 255 - 0.5) * 3 + 0.5, 0, 1)
    resized = cv2.resize(sharp, (200, 200), interpolation=cv2.INTER_LANCZOS4)
    assert resized.max() > 1.05 and resized.min() < -0.05
    assert read_image(resized) == read_image(resized.clip(0, 1))


@pytest.mark.parametrize(
    "array",
    [
        PIXELS / 127.5 - 1,
        PIXELS / 100,
        PIXELS - 120.0,
        PIXELS * 1.25,
        *(with_pixel(PIXELS / 255, v) for v in (3, 255)),
    ],
)
def test_an_ambiguous_range_is_refused(array):
    with pytest.raises(InputError, match="these run from"):
        read_image(array)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "BMP", "GIF"])
def test_no_header_can_fail_a_batch(kind):
    rng = np.random.default_rng(0)
    original = np.frombuffer(turned(6, kind), np.uint8)
    for _ in range(40):
        spoilt = original[: rng.choice([rng.integers(1, 120), len(original)])].copy()
        spoilt[rng.integers(0, min(len(spoilt), 100), 3)] = rng.integers(0, 256, 3)
        assert status(spoilt.tobytes()).numpy()


@pytest.mark.parametrize("size", [1, 7, 64])
def test_a_png_of_many_chunks_is_read_to_its_end(size):
    def chunk(name, content):
        return len(content).to_bytes(4) + name + content + zlib.crc32(name + content).to_bytes(4)

    pixels, exif = zlib.compress(b"".join(b"\0" + row.tobytes() for row in face()[..., 0])), Image.Exif()
    exif[0x0112] = 6
    chunks = [chunk(b"IDAT", pixels[at : at + size]) for at in range(0, len(pixels), size)]
    data = b"".join(
        [encoded(face()[..., 0])[:33], *chunks, chunk(b"eXIf", exif.tobytes()[6:]), chunk(b"IEND", b"")]
    )
    whole, cut = (read_header(tf.constant(each)) for each in (data, data[: len(data) // 2]))
    assert (whole.status, whole.orientation, cut.status) == ("ok", 6, formats.TRUNCATED)
