"""Small DICOM files, made in the ways that devices make them."""

import io

import imagecodecs
from pydicom import Dataset, dcmwrite, uid
from pydicom.encaps import encapsulate

from tests.support import encoded

PATIENT = "Roe^Jane"
# Each takes the cells, without a sign, and the bits stored.
COMPRESSIONS = {
    "JPEG": (uid.JPEGBaseline8Bit, lambda cells, _: encoded(cells, "JPEG", quality=98)),
    "JPEG2000": (uid.JPEG2000Lossless, lambda cells, _: encoded(cells, "JPEG2000", no_jp2=True)),
    "12-bit JPEG": (
        uid.JPEGExtended12Bit,
        lambda cells, bits: imagecodecs.jpeg8_encode(cells, 100, bitspersample=bits),
    ),
    "lossless JPEG": (
        uid.JPEGLosslessSV1,
        lambda cells, bits: imagecodecs.jpeg8_encode(cells, lossless=True, bitspersample=bits),
    ),
    "JPEG-LS": (uid.JPEGLSLossless, lambda cells, _: imagecodecs.jpegls_encode(cells)),
    "HTJ2K": (uid.HTJ2KLossless, lambda cells, _: imagecodecs.htj2k_encode(cells, reversible=True)),
}


def dicom(stored, bits=12, polarity="MONOCHROME2", compression=None, **fields):
    """The pixels have a sign if any is negative."""
    dataset = Dataset()
    dataset.SOPClassUID, dataset.PatientName = uid.SecondaryCaptureImageStorage, PATIENT
    size = 1 if bits == 8 else 2
    dataset.set_pixel_data(
        cells := stored.astype(f"{'i' if stored.min() < 0 else 'u'}{size}"), polarity, bits
    )
    dataset.update(fields)
    if compression:
        dataset.file_meta.TransferSyntaxUID, compress = COMPRESSIONS[compression]
        dataset.PixelData = encapsulate([bytes(compress(cells.astype(f"u{size}") & (2**bits - 1), bits))])
    dcmwrite(file := io.BytesIO(), dataset, enforce_file_format=True)
    return file.getvalue()
