"""The zoo's skeleton, which is Kinect v1's, and the ways in which sensors spell a joint's name."""

import re
from functools import lru_cache

SIDES = ("left", "right")
_LIMBS = {"arm": ("shoulder", "elbow", "wrist", "hand"), "leg": ("hip", "knee", "ankle", "foot")}
JOINTS = (
    "hip centre",
    "spine",
    "shoulder centre",
    "head",
    *(f"{side} {joint}" for limb in _LIMBS.values() for side in SIDES for joint in limb),
)
PARENTS = (0, 0, 1, 2, 2, 4, 5, 6, 2, 8, 9, 10, 0, 12, 13, 14, 0, 16, 17, 18)
MIRRORED = (0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 16, 17, 18, 19, 12, 13, 14, 15)
HIP, SHOULDER, HEAD = 0, 2, 3
SHOULDERS, ELBOWS, WRISTS = [4, 8], [5, 9], [6, 10]  # left, right
HIPS, KNEES, ANKLES = [12, 16], [13, 17], [14, 18]
CORE = sorted([HEAD, *SHOULDERS, *ELBOWS, *WRISTS, *HIPS, *KNEES, *ANKLES])  # which every sensor has
LIMB_BONES = sorted([*ELBOWS, *WRISTS, *KNEES, *ANKLES])  # each by the joint at its far end

POINTS = tuple(f"{joint} {axis}" for axis in "xyz" for joint in JOINTS)

OTHER = "other"  # a joint that some sensor has, and that nothing is made from

_CENTRAL = {
    "hip centre": "hipcentre hipcenter hipcentro centrehip centerhip spinebase pelvis midhip hip hips root",
    "spine": "spine spinemid midspine spinenavel spinenaval torso",
    "shoulder centre": "shouldercentre shouldercenter centreshoulder centershoulder spineshoulder thorax",
    "head": "head",
    "nose": "nose",
    OTHER: "neck neckbase necknose spinechest chest headtop",
}
_PAIRED = {
    "shoulder": "shoulder should shldr",
    "elbow": "elbow",
    "wrist": "wrist",
    "hand": "hand",
    "hip": "hip",
    "knee": "knee",
    "ankle": "ankle",
    "foot": "foot footindex toe bigtoe",
    "ear": "ear",
    OTHER: "handtip thumb clavicle collar eye eyeinner eyeouter mouth pinky index heel smalltoe",
}
_SPELLINGS = {spelling: joint for joint, spellings in _CENTRAL.items() for spelling in spellings.split()} | {
    written: OTHER if joint == OTHER else f"{side} {joint}"
    for joint, spellings in _PAIRED.items()
    for spelling in spellings.split()
    for side in SIDES
    for written in (side + spelling, spelling + side, side[0] + spelling, spelling + side[0])
}
_PREFIX = re.compile(r"^(jointtype|jointid|kabtjoint|joint|nuiskeletonposition|poselandmark|landmark|pose)")


@lru_cache(4096)
def joint_name(written: str) -> str | None:
    """A joint's usual name, such as "left knee" for "KNEE_LEFT" or "LKnee". None if it is no joint."""
    return _SPELLINGS.get(_PREFIX.sub("", re.sub(r"[^a-z]", "", written.casefold())))
