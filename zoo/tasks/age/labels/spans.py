"""Ages and ranges of ages as people write them. A span is the youngest and the oldest age allowed."""

import re
import unicodedata

from zoo.data.text import MONTHS
from zoo.data.units import PER_YEAR, UNITS, years
from zoo.tasks.age.labels.groups import GROUPS, OLDEST, SPANS, group_index

MAX_AGE = 122
Span = tuple[float, float]

_MONTH_NUMBERS = {month.casefold(): number for number, month in enumerate(MONTHS, 1)}
_DATE = re.compile(r"(\d\d?)[-. /]+([a-z]{3})[a-z]?\.?|([a-z]{3})[a-z]?[-. /]+(\d\d?)")
_AGE = r"(\d{1,3})"
_FRAME = re.compile(rf"(?:age[sd]?[ _]*)?(.*?)[ _]*({'|'.join(UNITS)})?(?: old)?")
_BETWEEN = re.compile(rf"{_AGE}[ _]*(?:[-_\u2010-\u2015\u2212]|to)[ _]*{_AGE}|\({_AGE}, *{_AGE}\)")
# "more than 70" is FairFace's band after 60-69, so an open range includes its end.
_FROM = re.compile(
    rf"{_AGE}[ _]*(?:\+|plus|(?:and|or)[ _](?:over|older|above|more))"
    rf"|(?:>=?|\u2265|over|above|(?:more|older)[ _]than)[ _]*{_AGE}"
)
_UP_TO = re.compile(rf"(?:(<=|\u2264|up[ _]to)|<|under|below|(?:less|younger)[ _]than)[ _]*{_AGE}")


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def date_span(text: str) -> Span | None:
    """The range that a spreadsheet took for a date: `03-Sep` and `9-Mar` were 3-9, and `Oct-19` 10-19."""
    match = _DATE.fullmatch(_plain(text))
    if not match or not (month := _MONTH_NUMBERS.get(match[2] or match[3])):
        return None
    low, high = sorted((month, int(match[1] or match[4])))
    return (low, high) if low < high else None


def range_span(text: str, unit: str | None = None) -> Span | None:
    """The span of a range such as "21-35", "55+" or "under 18", or None if the text is no range.

    `unit` is the column's. Raises ValueError at a range that no one's age lies in.
    """
    if not (framed := _FRAME.fullmatch(_plain(text))):
        return None
    per_year = PER_YEAR[UNITS.get(framed[2]) or unit or "years"]
    if match := _BETWEEN.fullmatch(framed[1]):
        low, high = (int(number) / per_year for number in match.groups() if number)
    elif match := _FROM.fullmatch(framed[1]):
        low, high = int(match[1] or match[2]) / per_year, MAX_AGE
    elif match := _UP_TO.fullmatch(framed[1]):
        low, high = 0, (int(match[2]) - (not match[1])) / per_year
    else:
        return None
    if low > min(high, MAX_AGE):
        raise ValueError(f"{text!r} is not a range of ages from 0 to {MAX_AGE}")
    is_last_group = low == SPANS[-1, 0] and high >= 90  # the paper calls it 55-90
    return low, max(low, OLDEST if is_last_group else min(high, OLDEST))


def cell_span(text: str, unit: str | None = None) -> Span:
    """The span of a table's cell, in years. `unit` is the column's. Raises ValueError if it is no age."""
    if span := range_span(text, unit):
        return span
    if span := date_span(text):
        return span[0] / PER_YEAR[unit or "years"], span[1] / PER_YEAR[unit or "years"]
    if (age := years(_plain(text), unit)) is None or age > MAX_AGE:
        raise ValueError(
            f"an age is a number of years from 0 to {MAX_AGE}, or a range such as 21-35; got {text!r}"
        )
    return age, age


def overlap(a: Span, b: Span) -> bool:
    """Whether two spans allow one age, in completed years."""
    return int(a[0]) <= b[1] and int(b[0]) <= a[1]


def span_name(span: Span) -> str:
    """A span as it is written: "31", "3-9", "70+"."""
    low, high = (f"{round(age, 2):g}" for age in span)
    return low if low == high else f"{low}+" if span[1] >= OLDEST else f"{low}-{high}"


def counted_name(span: Span) -> str:
    """What a span is counted under: a range under itself, and an exact age under its group."""
    return span_name(span) if span[0] < span[1] else GROUPS[int(group_index(span[0]))]
