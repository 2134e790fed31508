"""Small DICOM files, made in the ways that devices make them."""

import io

import numpy as np
from pydicom import Dataset, dcmwrite
from pydicom.encaps import encapsulate
from pydicom.uid import JPEG2000Lossless, JPEGBaseline8Bit, SecondaryCaptureImageStorage

from tests.support import encoded

PATIENT = "Roe^Jane"


def dicom(stored, bits=12, polarity="MONOCHROME2", compression=None, **fields):
    dataset = Dataset()
    dataset.SOPClassUID, dataset.PatientName = SecondaryCaptureImageStorage, PATIENT
    dataset.set_pixel_data(stored.astype(np.uint8 if bits == 8 else np.uint16), polarity, bits)
    dataset.update(fields)
    if compression:
        syntax, options = {
            "JPEG": (JPEGBaseline8Bit, {"quality": 98}),
            "JPEG2000": (JPEG2000Lossless, {"no_jp2": True}),
        }[compression]
        dataset.PixelData = encapsulate([encoded(dataset.pixel_array, compression, **options)])
        dataset.file_meta.TransferSyntaxUID = syntax
    dcmwrite(file := io.BytesIO(), dataset, enforce_file_format=True)
    return file.getvalue()
