"""A DICOM image as a viewer would show it. No field's value leaves this module."""

import hashlib
import io
import warnings
from pathlib import Path

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi_lut
from pydicom.uid import ImplicitVRLittleEndian

from zoo.errors import InputError
from zoo.vision import formats


def _displayed(dataset: pydicom.Dataset) -> np.ndarray:
    if "PixelData" not in dataset:
        raise InputError("the DICOM file holds no image, or is truncated")
    if int(dataset.get("NumberOfFrames") or 1) > 1:
        raise InputError(formats.ANIMATED)
    formats.require_size(dataset.Rows, dataset.Columns)
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    syntax = dataset.file_meta.TransferSyntaxUID
    if not pydicom.pixels.get_decoder(syntax).is_available:
        raise InputError(f"the DICOM file is compressed as {syntax.name}; install python-gdcm to read that")

    stored = dataset.pixel_array
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(stored, dataset)
    if stored.ndim == 3:
        return stored

    # Each stored value goes through the look-ups once, and the pixels then index the result.
    lowest = int(stored.min())
    small = stored.itemsize <= 2
    values = np.arange(lowest, int(stored.max()) + 1).astype(stored.dtype) if small else stored
    shown = apply_modality_lut(values, dataset)
    if dataset.get("VOILUTSequence"):
        shown = apply_voi_lut(np.rint(shown).astype(np.int64), dataset)
    elif dataset.get("WindowCenter") is not None and np.ravel(dataset.get("WindowWidth") or 0)[0] >= 1:
        shown = apply_voi_lut(shown, dataset)
    shown = shown.astype(np.float64) - shown.min()
    shown /= shown.max() or 1
    if dataset.PhotometricInterpretation == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE":
        shown = 1 - shown
    shown = np.rint(shown * 65535).astype(np.uint16)
    return shown[stored.astype(np.int32) - lowest] if small else shown


def read_dicom(data: bytes) -> np.ndarray:
    """The pixels after rescale, window and polarity: uint16 grey over its whole range, or RGB."""
    try:
        # pydicom's warnings and errors quote field values, which may be a patient's.
        with warnings.catch_warnings(action="ignore"):
            return _displayed(pydicom.dcmread(io.BytesIO(data), force=True))
    except InputError:
        raise
    except Exception:
        raise InputError("the DICOM file is damaged or truncated, and cannot be decoded") from None


def hashed_patient(path: Path) -> str | None:
    """A hash of the file's patient ID. An ID with no digit but 0 is an anonymiser's, and gives None."""
    try:
        with warnings.catch_warnings(action="ignore"):
            patient = str(pydicom.dcmread(path, force=True, specific_tags=["PatientID"]).PatientID)
    except Exception:  # reading its pixels will say what is wrong
        return None
    return hashlib.sha256(ascii(patient).encode()).hexdigest() if set(patient) & set("123456789") else None
