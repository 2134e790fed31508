"""A DICOM image as a viewer would show it (PS3.3 C.11). No field's value leaves this module.

The look-ups are not pydicom's, whose window turns a film negative after a negative slope, and whose 8-bit
tables wrap round after 256 entries.
"""

import hashlib
import io
import re
import warnings
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.pixels import apply_color_lut

from zoo.data.tables import simplify
from zoo.errors import InputError
from zoo.vision import formats
from zoo.vision.dicom_pixels import stored_values

# What anonymisers write in place of an ID, simplified.
_NOBODY = re.compile(
    r"0*|xxx+|na|none|null|unknown|removed|(no|patient)?id|patient|deidentified"
    r"|anon(ymous|ymi[sz]ed)?(patient)?(id)?"
)


def _first(dataset: Dataset, name: str, otherwise: float) -> float:
    """The first of a field's values, which is the default one. A field may be there, and empty."""
    value = dataset.get(name)
    return otherwise if value is None or value == "" else float(np.ravel(value)[0])


def _as_signed(value: float, signed: bool) -> float:
    """A 16-bit field as the pixels' kind of number. Files often give it the other kind."""
    return (value + 2**15) % 2**16 - 2**15 if signed else value % 2**16


def _look_up(values: np.ndarray, table: Dataset, signed: bool, order: str) -> np.ndarray:
    count, first = table.LUTDescriptor[0] % 2**16 or 2**16, table.LUTDescriptor[1]
    entries = table.LUTData
    if isinstance(entries, bytes):
        entries = np.frombuffer(entries, f"{order}u2" if len(entries) >= 2 * count else "u1")
    places = np.rint(values - (_as_signed(first, True) if signed else first)).clip(0, count - 1)
    return np.ravel(entries)[places.astype(int)].astype(float)


def _windowed(values: np.ndarray, dataset: Dataset) -> np.ndarray:
    """C.11.2.1.2 and C.11.2.1.3, up to a scale."""
    centre, width = _first(dataset, "WindowCenter", np.nan), _first(dataset, "WindowWidth", 0)
    function = str(dataset.get("VOILUTFunction") or "").upper()
    if function not in ("SIGMOID", "LINEAR_EXACT"):
        centre, width = centre - 0.5, width - 1
    if not (width > 0 and np.isfinite(centre + width)):
        return values
    scaled = (values - centre) / width
    return np.tanh(2 * scaled) if function == "SIGMOID" else scaled.clip(-0.5, 0.5)


def _brightness(stored: np.ndarray, dataset: Dataset) -> np.ndarray:
    """Stored values after the modality's look-up, that of the values of interest, and the polarity."""
    signed, order = dataset.PixelRepresentation == 1, "<" if dataset.original_encoding[1] else ">"
    values = stored.astype(float)
    if tables := dataset.get("ModalityLUTSequence"):
        values, signed = _look_up(values, tables[0], signed, order), False
    else:
        slope, intercept = _first(dataset, "RescaleSlope", 1) or 1, _first(dataset, "RescaleIntercept", 0)
        values, signed = values * slope + intercept, signed or intercept < 0
    if tables := dataset.get("VOILUTSequence"):
        values = _look_up(values, tables[0], signed, order)
    else:
        values = _windowed(values, dataset)
    # MONOCHROME1 and INVERSE say the same thing, so together they invert once.
    inverse = (
        dataset.PhotometricInterpretation == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE"
    )
    return -values if inverse else values


def _is_padding(stored: np.ndarray, dataset: Dataset) -> np.ndarray:
    """C.7.5.1.1.2: one stored value, or a range, that is no part of the picture."""
    value = _first(dataset, "PixelPaddingValue", np.nan)
    ends = (value, _first(dataset, "PixelPaddingRangeLimit", value))
    low, high = sorted(_as_signed(end, dataset.PixelRepresentation == 1) for end in ends)
    return (low <= stored) & (stored <= high) if np.isfinite(value) else np.zeros(stored.shape, bool)


def _displayed(dataset: Dataset) -> np.ndarray:
    if "PixelData" not in dataset:
        raise InputError("the DICOM file holds no image, or is truncated")
    if int(dataset.get("NumberOfFrames") or 1) > 1:
        raise InputError(formats.ANIMATED)
    formats.require_size(dataset.Rows, dataset.Columns)
    stored = stored_values(dataset)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(stored, dataset)
    if stored.ndim == 3:
        return stored

    # Each value that occurs goes through the look-ups once, and the pixels then index the result.
    if stored.itemsize <= 2:
        places = stored.view(f"u{stored.itemsize}")
        occurs = np.zeros(256**stored.itemsize, bool)
        occurs[places] = True
        values = np.arange(len(occurs)).astype(stored.dtype)
    else:
        values, places = np.unique(stored, return_inverse=True)
        occurs = np.ones(len(values), bool)
    picture, shown = occurs & ~_is_padding(values, dataset), np.zeros(len(values), np.uint16)
    if picture.any():
        brightness = _brightness(values[picture], dataset)
        if not np.isfinite(spread := np.ptp(brightness)):
            raise ValueError("a field is no number")
        shown[picture] = np.rint((brightness - brightness.min()) / (spread or 1) * 65535)
    return shown[places]


def read_dicom(data: bytes) -> np.ndarray:
    """The pixels after rescale, window and polarity: RGB, or uint16 grey over its whole range.

    Padding is black, and takes no part in the range.
    """
    try:
        # pydicom's warnings and errors quote field values, which may be a patient's.
        with warnings.catch_warnings(action="ignore"):
            return _displayed(pydicom.dcmread(io.BytesIO(data), force=True))
    except InputError:
        raise
    except Exception:
        raise InputError("the DICOM file is damaged or truncated, and cannot be decoded") from None


def hashed_patient(path: Path) -> str | None:
    """A hash of the file's patient ID. If an anonymiser has blanked that, a hash of its study's ID."""
    try:
        with warnings.catch_warnings(action="ignore"):
            fields = pydicom.dcmread(path, force=True, specific_tags=["PatientID", "StudyInstanceUID"])
            patient, study = (str(fields.get(name) or "") for name in ("PatientID", "StudyInstanceUID"))
    except Exception:  # reading its pixels will say what is wrong
        return None
    key = study if _NOBODY.fullmatch(simplify(patient)) else patient.strip().casefold()
    return hashlib.sha256(ascii(key).encode()).hexdigest() if key else None
