"""A DICOM file shows the same picture however a hospital stores it."""

import io
from contextlib import suppress

import numpy as np
import pydicom
import pytest
from pydicom import DataElement, Dataset
from pydicom.encaps import encapsulate, get_frame

from tests.support import face, write
from tests.tb.dicoms import COMPRESSIONS, dicom
from zoo import InputError
from zoo.vision.dicom import read_dicom
from zoo.vision.files import patient_key

STORED = face(side=64)[:48, :, 1].astype(int) * 8 + 500
STORED[-1, -2:] = 500, 2540
PICTURE = (STORED - 500) / 2040
CORNER = np.add.outer(np.arange(48), np.arange(64)) < 20


def shown(*arguments, **fields):
    return read_dicom(dicom(*arguments, **fields)) / 65535


def changed(content, change):
    change(dataset := pydicom.dcmread(io.BytesIO(content)))
    dataset.save_as(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("compression", [None, "lossless JPEG", "JPEG-LS", "JPEG2000", "HTJ2K"])
@pytest.mark.parametrize(("scale", "shift", "bits"), [(1, 0, 12), (1, -1500, 12), (32, -16000, 16)])
def test_lossless_compressions_with_and_without_a_sign(compression, scale, shift, bits):
    stored = STORED * scale + shift
    stored[0, 0] = stored.min()  # at 16 bits, the one difference that lossless JPEG codes in its own way
    np.testing.assert_allclose(shown(stored, bits, compression=compression)[1:], PICTURE[1:], atol=1e-4)


def test_twelve_bit_jpeg_and_colour():
    np.testing.assert_allclose(shown(STORED, compression="12-bit JPEG"), PICTURE, atol=3e-3)
    for compression in ("JPEG-LS", "JPEG2000", None):
        np.testing.assert_array_equal(read_dicom(dicom(face(), 8, "RGB", compression)), face())


def table(first, entries, bits, kind):
    item = Dataset()
    item.add_new("LUTDescriptor", "US", [len(entries), first, bits])
    item.add_new(
        "LUTData", "OW" if kind else "US", entries.astype(kind).tobytes() if kind else entries.tolist()
    )
    return [item]


RAMP = np.arange(2042).clip(0, 2040)
FORMS = {
    "a window after a negative slope": lambda: shown(
        4000 - STORED, RescaleSlope=-1, RescaleIntercept=4000, WindowCenter=[1520, 9], WindowWidth=[2400, 9]
    ),
    "empty fields": lambda: shown(
        STORED, RescaleSlope="", RescaleIntercept="", WindowCenter="", WindowWidth=""
    ),
    "both ways to say inverse": lambda: shown(
        4000 - STORED, 12, "MONOCHROME1", PresentationLUTShape="INVERSE"
    ),
    "a long table of 8 bits": lambda: shown(STORED, VOILUTSequence=table(500, RAMP // 8, 8, "u1")),
    "a modality's table": lambda: shown(
        3040 - STORED, ModalityLUTSequence=table(500, 2040 - RAMP, 16, "<u2")
    ),
    "a table from below zero": lambda: shown(STORED - 1500, VOILUTSequence=table(64536, RAMP, 16, None)),
    "an overlay in the unused bits": lambda: shown(STORED + 2**15 * CORNER, 16, BitsStored=12, HighBit=11),
    "stored in the high bits": lambda: shown(STORED * 16 + CORNER, 16, BitsStored=12, HighBit=15),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_look_ups(form):
    np.testing.assert_allclose(FORMS[form](), PICTURE, atol=1e-4)


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
def test_windows_agree_with_pydicom(function):
    content = dicom(STORED, WindowCenter=1400, WindowWidth=900, VOILUTFunction=function)
    wanted = pydicom.pixels.apply_voi_lut(STORED, pydicom.dcmread(io.BytesIO(content)))
    np.testing.assert_allclose(
        read_dicom(content) / 65535, (wanted - wanted.min()) / np.ptp(wanted), atol=1e-4
    )


@pytest.mark.parametrize(
    ("picture", "padding", "polarity", "ends"),
    [
        (STORED, 32000, "MONOCHROME2", [32000]),
        (STORED, -2000, "MONOCHROME2", [63536]),  # the same bits, without their sign
        (STORED + 9000, np.arange(64), "MONOCHROME2", [0, 63]),
        (4000 - STORED, np.arange(64), "MONOCHROME1", [63, 0]),
    ],
)
def test_padding_is_black_and_leaves_the_range_alone(picture, padding, polarity, ends):
    def pad(dataset):
        for tag, end in zip((0x00280120, 0x00280121), ends, strict=False):
            dataset.add(DataElement(tag, "US", end))

    content = changed(dicom(np.where(CORNER, padding, picture), 16, polarity), pad)
    np.testing.assert_allclose(read_dicom(content) / 65535, PICTURE * ~CORNER, atol=1e-4)


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_a_damaged_stream_is_refused_and_never_ends_the_process(compression):
    rng = np.random.default_rng(0)
    content = (
        dicom(STORED // 16, 8, compression="JPEG")
        if compression == "JPEG"
        else dicom(STORED, compression=compression)
    )
    stream = get_frame(pydicom.dcmread(io.BytesIO(content)).PixelData, 0)
    with pytest.raises(InputError, match="truncated"):
        read_dicom(changed(content, lambda d: d.update({"PixelData": encapsulate([stream[:-300]])})))
    for place in rng.integers(-len(stream) - 300, -len(stream) + 100, 60):
        spoilt = bytearray(content)
        spoilt[place] = rng.integers(256)
        with suppress(InputError):
            assert read_dicom(bytes(spoilt)).ndim == 2


def test_whose_films_belong_together(tmp_path):
    def key(patient, study="1.2"):
        return patient_key(write(tmp_path / "a", dicom(STORED, PatientID=patient, StudyInstanceUID=study)))

    assert key("QRS") == key("qrs", "1.3") != key("TUV")
    assert key("Anonymous") == key("") != key("Anonymous", "1.3")
    assert key("0", "") is None
