"""What the titles of a walk's columns mean."""

import re
from functools import lru_cache
from typing import NamedTuple

from zoo.data.tables import simplify
from zoo.tasks.gait.skeletons.joints import joint_name

JOINT = re.compile(r"(joint|landmark|keypoint)(name|type|id|index)?")
FRAME = re.compile(r"frame(no|num|number|id|idx|index)?")
TIME = re.compile(
    r".*time.*|(t|ts|stamp|elapsed|clock)(s|sec|ms|us)?|(milli|micro|m|u)?sec(ond)?s?|ms|millis"
)
_BODIES = "body|skeleton|person|player|user"
BODY = re.compile(rf"({_BODIES}|subject)(id|index|idx|no|number)?|(body)?track(ing)?id")

_FILLER = re.compile(r"position|pos(?!e)|coord(inate)?|camera(space)?|world")
_NUMBERED = re.compile(r"(?:pose)?(?:joint|j|p|point|keypoint|kp|landmark|lm)?s?(\d+)")
_OF_BODY = re.compile(rf"(?:{_BODIES})\d+")


class Coordinate(NamedTuple):
    """A column of one coordinate. The joint is its name as written, its number, or "" if none is given."""

    axis: int
    joint: str
    body: str


@lru_cache(4096)
def plain(title: str) -> str:
    """A title's letters and digits, less a unit in brackets."""
    return simplify(re.sub(r"(?i)[(\[](?![xyz][)\]])[^\d(\[]*[)\]]$", "", title))


@lru_cache(4096)
def _coordinate(title: str) -> Coordinate | None:
    """Of a column such as "HipCenter.X (m)", "x_head", "j3_pos_y", "Body2 Head Y" or "Z"."""
    letters = _FILLER.sub("", plain(title))
    body = found[0] if (found := _OF_BODY.match(letters)) else ""
    letters = letters.removeprefix(body)
    for unit in ("", "m", "cm", "mm"):
        bare = letters.removesuffix(unit)
        for axis, joint in ((bare[-1:], bare[:-1]), (bare[:1], bare[1:])):
            numbered = _NUMBERED.fullmatch(joint)
            if axis in ("x", "y", "z") and (not joint or numbered or joint_name(joint)):
                return Coordinate("xyz".index(axis), numbered[1] if numbered else joint, body)
    return None


def column_titles(header: list[list[str]], width: int) -> list[str]:
    """The columns' titles. Over a row that repeats x, y and z, a row of joints is part of them."""
    titles = (header[-1] if header else [])[:width]
    if len(header) < 2 or [_coordinate(title) for title in titles].count(Coordinate(0, "", "")) < 2:
        return titles
    # Some recorders part the joints' names by tabs, whatever parts the other rows.
    above = [part.strip() for cell in header[-2] for part in cell.split("\t")] + [""] * len(titles)
    joined, joint = [], ""
    for cell, title in zip(above, titles, strict=False):
        joint = cell or joint
        joined.append(title if TIME.fullmatch(plain(title)) else f"{joint} {title}")
    return joined


def coordinates(titles: list[str]) -> dict[int, Coordinate]:
    """The columns that hold a coordinate. After "Head X", a bare "Y" and "Z" are the head's too."""
    found: dict[int, Coordinate] = {}
    for column, title in enumerate(titles):
        if (meaning := _coordinate(title)) is None:
            continue
        before = found.get(column - 1)
        if not meaning.joint and before and before.axis == meaning.axis - 1:
            meaning = before._replace(axis=meaning.axis)
        found[column] = meaning
    # A pose estimator gives places in the image too, which have no scale.
    in_world = {column: found[column] for column in found if "world" in plain(titles[column])}
    return in_world if len(in_world) >= 3 else found
