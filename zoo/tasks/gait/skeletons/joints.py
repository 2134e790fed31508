"""The joints of the Kinect skeletons, in the order of their SDKs."""

import re

_LIMBS = {"arm": ("shoulder", "elbow", "wrist", "hand"), "leg": ("hip", "knee", "ankle", "foot")}
JOINTS = (
    "hip centre",
    "spine",
    "shoulder centre",
    "head",
    *(f"{side} {joint}" for limb in _LIMBS.values() for side in ("left", "right") for joint in limb),
)
PARENTS = (0, 0, 1, 2, 2, 4, 5, 6, 2, 8, 9, 10, 0, 12, 13, 14, 0, 16, 17, 18)
HIP, SHOULDER, HEAD = 0, 2, 3
SHOULDERS, HIPS, KNEES, ANKLES = [4, 8], [12, 16], [13, 17], [14, 18]  # left, right

V2_JOINTS = 25
FROM_V2 = (0, 1, 20, *range(3, 20))  # its "spine shoulder" is v1's shoulder centre, and its neck is not

POINTS = tuple(f"{joint} {axis}" for axis in "xyz" for joint in JOINTS)

_SYNONYMS = {
    "hip centre": ("hipcenter", "hipcentro", "centerhip", "spinebase", "pelvis"),
    "spine": ("spinemid", "midspine"),
    "shoulder centre": ("shouldercenter", "centershoulder", "spineshoulder"),
}
_PLACES = {
    spelling: place
    for place, joint in enumerate(JOINTS)
    for first, _, last in [joint.partition(" ")]
    for spelling in (
        first + last,
        last + first,
        *_SYNONYMS.get(joint, ()),
        *[first[0] + last, last + first[0]] * (place > 3),
    )
}
_UNUSED = re.compile(r"neck|(left|right|l|r)?(handtip|thumb)(left|right|l|r)?")
UNUSED = -1


def joint_number(name: str) -> int | None:
    """The place in `JOINTS` of a joint's name, however spelt. UNUSED for v2's others; None for no joint."""
    letters = re.sub(r"^(jointtype|joint|nuiskeletonposition)", "", re.sub(r"[^a-z]", "", name.casefold()))
    return UNUSED if _UNUSED.fullmatch(letters) else _PLACES.get(letters)
