"""The unit of an age, as a column's title or a cell states it."""

import re

PER_YEAR = {"years": 1.0, "months": 12.0, "weeks": 365.25 / 7, "days": 365.25}
_WORDS = {
    "years": "y yo yr yrs year years",
    "months": "m mo mos mon mth mths month months",
    "weeks": "w wk wks week weeks",
    "days": "d day days",
}
UNITS = {word: unit for unit, words in _WORDS.items() for word in words.split()}
# The simplified titles of a column of ages.
AGE_COLUMN = (
    "age",
    *(f"age{link}{word}" for word in UNITS for link in ("", "in")),
    "realage",
    "years",
)


def title_unit(title: str) -> str | None:
    """The unit in a title such as "Age (months)" or "AgeInDays". Raises ValueError if it has two."""
    words = (re.sub("^age(?!d$)(in)?", "", word) for word in re.findall(r"[^\W\d_]+", title.casefold()))
    units = sorted({UNITS[word] for word in words if word in UNITS})
    if len(units) > 1:
        raise ValueError(f"the column {title!r} may be in {units[0]} or in {units[1]}; state one unit")
    return units[0] if units else None


def years(cell: str, unit: str | None = None) -> float | None:
    """An age such as "31,5", "18 months", "027Y" or "2y 6m" in years, or None if the cell is no age.

    `unit` is the column's. Raises ValueError if that is not years and the cell states another.
    """
    number = r"(\d+(?:[.,]\d+)?(?:e[-+]?\d\d?)?|\.\d+)"
    plain = re.sub(r"[ -]old$", "", cell.strip().casefold())
    if re.fullmatch(number, plain):
        return float(plain.replace(",", ".")) / PER_YEAR[unit or "years"]
    part = rf"{number}\s*([a-z]+)\.?,?\s*"
    parts = re.findall(part, plain) if re.fullmatch(f"(?:{part}){{1,3}}", plain) else []
    if not parts or any(word not in UNITS for _, word in parts):
        return None
    if unit not in (None, "years", stated := UNITS[parts[0][1]]):
        raise ValueError(f"{cell!r} is in {stated}, but its column is in {unit}")
    return sum(float(amount.replace(",", ".")) / PER_YEAR[UNITS[word]] for amount, word in parts)
