"""What the NLM's Montgomery and Shenzhen sets say about a film: label, site, sex, age and patient."""

import re
from contextlib import suppress
from pathlib import Path

from zoo.data.examples import Example
from zoo.data.tables import read_table
from zoo.data.text import read_text
from zoo.data.units import title_unit, years
from zoo.errors import DataError

_FILM = re.compile(r"(MCU|CHN)CXR_\d{4}_([01])", re.IGNORECASE)
_SITES = {"MCU": "Montgomery", "CHN": "Shenzhen"}
_SEXES = {"m": "male", "male": "male", "f": "female", "female": "female"}
_AGE_BANDS = ((18, "0-17"), (35, "18-34"), (55, "35-54"), (150, "55+"))
_COLUMNS = {"file": ("file", "studyid"), "sex": ("sex",), "age": ("age",), "notes": ("condition", "findings")}

Record = tuple[str, str, str]  # sex, age, notes


def describe(site: str, sex: str, age: str, age_title: str = "") -> dict[str, str]:
    """The attributes that figures are sliced by, leaving out those that are unknown."""
    band = ""
    with suppress(ValueError):  # an age with two readings is in no band
        if age and (number := years(age, title_unit(age_title))) is not None:
            band = next((name for end, name in _AGE_BANDS if number < end), "")
    attributes = {"site": site, "sex": _SEXES.get(sex.casefold(), sex.casefold()), "age": band}
    return {name: value for name, value in attributes.items() if value}


def _reading(file: Path) -> Record:
    """A published reading: "Patient's Sex: F", "Patient's Age: 027Y", or "male 45yrs"."""
    try:
        text = read_text(file)
    except (DataError, OSError):  # the label is in the name, so a film without its reading is whole
        text = ""
    sex = re.search(r"(?<=sex: )[mf]|female|male", text, re.IGNORECASE)
    age = re.search(r"\d+[ymwdYMWD]?", text)
    return sex[0] if sex else "", age[0] if age else "", text


class NlmRecords:
    """Reads `clinical.csv` or `ClinicalReadings/` beside a folder of films, once each."""

    def __init__(self) -> None:
        self._tables: dict[Path, dict[str, Record]] = {}

    def _table(self, file: Path) -> dict[str, Record]:
        if file not in self._tables:
            try:
                rows = [row.cells for row in read_table(file, _COLUMNS, ("file", "sex", "age"))]
            except (DataError, OSError):  # the labels are in the names, so a set without it is whole
                rows = []
            self._tables[file] = {
                Path(r["file"]).stem.upper(): (r["sex"], r["age"], r.get("notes", "")) for r in rows
            }
        return self._tables[file]

    def record(self, film: Path) -> Record:
        """A film's sex, age and notes, each empty if unknown."""
        reading = film.parent.parent / "ClinicalReadings" / f"{film.stem}.txt"
        if reading.is_file():
            return _reading(reading)
        return self._table(film.parent.parent / "clinical.csv").get(film.stem.upper(), ("", "", ""))

    def example(self, film: Path) -> Example | None:
        """The example, if the file has an NLM name. Notes name the other films of its patient."""
        if not (name := _FILM.fullmatch(film.stem)):
            return None
        sex, age, notes = self.record(film)
        patient = min(match[0].upper() for match in _FILM.finditer(f"{film.stem} {notes}"))
        return Example(
            film, int(name[2]), patient, describe(_SITES[name[1].upper()], sex, age), f"nlm/{name[0].upper()}"
        )
