"""The stored values of a DICOM image, however it is compressed (PS3.3 C.7.6.3, PS3.5 section 8).

pydicom reads plain and RLE pixels, and Pillow 8-bit JPEG. The rest goes to imagecodecs, because pydicom's own
plugins for it are under the GPL, or end the process at a damaged file.
"""

from typing import Any

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import get_frame
from pydicom.pixels import convert_color_space, pixel_array

from zoo.errors import InputError

_END = b"\xff\xd9"  # of a JPEG, JPEG-LS or JPEG 2000 stream
_LOSSLESS_JPEG = (uid.JPEGLossless, uid.JPEGLosslessSV1)


def _low_bits(values: np.ndarray, bits: int, signed: bool, high_bit: int | None = None) -> np.ndarray:
    """The number in `bits` bits of each cell. The other bits may hold anything, such as an overlay."""
    size = 8 * values.itemsize
    bits = min(bits, size)
    top = high_bit + 1 if high_bit is not None and bits <= high_bit + 1 <= size else bits
    cells = values.astype(f"{'i' if signed else 'u'}{values.itemsize}", copy=False)
    return cells if bits == size else (cells << (size - top)) >> (size - bits)


def _decompressed(dataset: Dataset, syntax: uid.UID) -> np.ndarray:
    stream = get_frame(dataset.PixelData, 0, number_of_frames=1)
    if _END not in stream[-64:] and not stream.rstrip(b"\0").endswith(_END):
        raise ValueError("cut off")  # one decoder would fill in grey, and another search for minutes
    shape = (dataset.Rows, dataset.Columns, dataset.SamplesPerPixel)
    # A stream that claims a larger picture than the header does is refused before it is decoded.
    room: Any = bytearray(int(np.prod(shape)) * max(dataset.BitsAllocated // 8, 2))
    if syntax in uid.JPEG2000TransferSyntaxes:
        values = imagecodecs.jpeg2k_decode(stream, planar=False, out=room)
    elif syntax in uid.JPEGLSTransferSyntaxes:
        values = imagecodecs.jpegls_decode(stream, out=room)
    else:
        space = "RGB" if shape[2] == 3 else None  # as stored: the header says what the colours are
        values = imagecodecs.jpeg8_decode(stream, colorspace=space, outcolorspace=space, out=room)
    if np.atleast_3d(values).shape != shape:
        raise ValueError("another size")
    if values.ndim == 3:
        is_ybr = dataset.PhotometricInterpretation.startswith("YBR_FULL")
        return convert_color_space(values, "YBR_FULL", "RGB") if is_ybr else values
    # Only JPEG 2000 records a sign, and not always the right one.
    signed, bits = dataset.PixelRepresentation == 1, dataset.BitsStored
    if signed != (values.dtype.kind == "i") or syntax in _LOSSLESS_JPEG:
        return _low_bits(values, bits, signed)
    return values


def stored_values(dataset: Dataset) -> np.ndarray:
    """One frame: (rows, columns) of stored values, or (rows, columns, 3) in RGB."""
    syntax = dataset.file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian).value
    if syntax in uid.UncompressedTransferSyntaxes or syntax == uid.RLELossless:
        if dataset.SamplesPerPixel != 1:
            return pixel_array(dataset)
        cells = pixel_array(dataset, correct_unused_bits=False)
        return _low_bits(cells, dataset.BitsStored, dataset.PixelRepresentation == 1, dataset.get("HighBit"))
    if syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit) and dataset.BitsStored == 8:
        return pixel_array(dataset, decoding_plugin="pillow")
    if syntax in (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes):
        return _decompressed(dataset, syntax)
    name = "a maker's own format" if syntax.name == syntax else syntax.name
    raise InputError(f"the DICOM file is compressed as {name}, which is not read; export it uncompressed")
