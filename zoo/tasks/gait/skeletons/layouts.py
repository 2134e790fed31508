"""Sensors' skeletons, and how the zoo's 20 joints come from each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zoo.tasks.gait.skeletons.joints import JOINTS, SIDES, joint_name

ABSENT = -1
IN_2D = "the joints are in two dimensions; a walk needs x, y and z in metres, centimetres or millimetres"


class Layout(NamedTuple):
    """A skeleton's joints in its makers' order, as they name them."""

    title: str
    joints: list[str]


_KINECT_LIMBS = (
    "ShoulderLeft ElbowLeft WristLeft HandLeft ShoulderRight ElbowRight WristRight HandRight "
    "HipLeft KneeLeft AnkleLeft FootLeft HipRight KneeRight AnkleRight FootRight"
)
_NAMES = {
    "Kinect v1": f"HipCenter Spine ShoulderCenter Head {_KINECT_LIMBS}",
    "Kinect v2": f"SpineBase SpineMid Neck Head {_KINECT_LIMBS} "
    "SpineShoulder HandTipLeft ThumbLeft HandTipRight ThumbRight",
    "Azure Kinect": "PELVIS SPINE_NAVEL SPINE_CHEST NECK "
    "CLAVICLE_LEFT SHOULDER_LEFT ELBOW_LEFT WRIST_LEFT HAND_LEFT HANDTIP_LEFT THUMB_LEFT "
    "CLAVICLE_RIGHT SHOULDER_RIGHT ELBOW_RIGHT WRIST_RIGHT HAND_RIGHT HANDTIP_RIGHT THUMB_RIGHT "
    "HIP_LEFT KNEE_LEFT ANKLE_LEFT FOOT_LEFT HIP_RIGHT KNEE_RIGHT ANKLE_RIGHT FOOT_RIGHT "
    "HEAD NOSE EYE_LEFT EAR_LEFT EYE_RIGHT EAR_RIGHT",
    "Calgary": "FootLeft AnkleLeft KneeLeft HipLeft FootRight AnkleRight KneeRight HipRight "
    "SpineBase SpineMid Neck Head ShouldL ShouldR WristLeft WristRight ElbowLeft ElbowRight",
    "MediaPipe": "NOSE LEFT_EYE_INNER LEFT_EYE LEFT_EYE_OUTER RIGHT_EYE_INNER RIGHT_EYE RIGHT_EYE_OUTER "
    "LEFT_EAR RIGHT_EAR MOUTH_LEFT MOUTH_RIGHT LEFT_SHOULDER RIGHT_SHOULDER LEFT_ELBOW RIGHT_ELBOW "
    "LEFT_WRIST RIGHT_WRIST LEFT_PINKY RIGHT_PINKY LEFT_INDEX RIGHT_INDEX LEFT_THUMB RIGHT_THUMB "
    "LEFT_HIP RIGHT_HIP LEFT_KNEE RIGHT_KNEE LEFT_ANKLE RIGHT_ANKLE LEFT_HEEL RIGHT_HEEL "
    "LEFT_FOOT_INDEX RIGHT_FOOT_INDEX",
    "Human3.6M": "root right_hip right_knee right_foot left_hip left_knee left_foot spine thorax neck_base "
    "head left_shoulder left_elbow left_wrist right_shoulder right_elbow right_wrist",
}
LAYOUTS = {len(names.split()): Layout(title, names.split()) for title, names in _NAMES.items()}

_COUNTS = [f"{count} ({layout.title})" for count, layout in LAYOUTS.items()]
KNOWN_COUNTS = f"a frame of unnamed joints has {', '.join(_COUNTS[:-1])} or {_COUNTS[-1]} of them"


def sources(names: Sequence[str | None]) -> np.ndarray:
    """For each of `JOINTS`, the places (20, 2) of the two among `names` that it lies midway between.

    A joint that the sensor has is its own place twice, and one that it lacks is `ABSENT`. The names are
    as `joint_name` gives them.
    """
    places = {name: (place, place) for place, name in enumerate(names)}
    for side in SIDES:  # a skeleton with one joint at a limb's end may call it by either name
        for inner, outer in ((f"{side} ankle", f"{side} foot"), (f"{side} wrist", f"{side} hand")):
            if inner not in places and outer in places:
                places[inner] = places.pop(outer)
    if "left ear" in places and "right ear" in places:
        places.setdefault("head", (places["left ear"][0], places["right ear"][0]))
    if "nose" in places:
        places.setdefault("head", places["nose"])
    return np.array([places.get(joint, (ABSENT, ABSENT)) for joint in JOINTS], np.int32)


SOURCES = {count: sources([joint_name(name) for name in layout.joints]) for count, layout in LAYOUTS.items()}


def to_skeleton(frames: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Frames (time, joints, 3) as the zoo's (time, 20, 3), by `sources`. What is missing is NaN or zero."""
    skeleton = frames.take(places[:, 0], axis=1)
    for joint in np.flatnonzero(places[:, 0] != places[:, 1]):
        ends = frames[:, places[joint]]
        skeleton[:, joint] = ends.mean(axis=1) * np.all(ends.any(axis=2), axis=1)[:, None]
    skeleton[:, places[:, 0] == ABSENT] = 0
    return skeleton


def _derivation() -> np.ndarray:
    """(20, 20): each joint as a weighted sum of core joints. A core joint is itself."""
    rows = dict(zip(JOINTS, np.eye(len(JOINTS), dtype=np.float32), strict=True))

    def along(start: np.ndarray, end: np.ndarray, share: float) -> np.ndarray:
        return start + share * (end - start)

    shoulders = along(rows["left shoulder"], rows["right shoulder"], 0.5)
    rows["hip centre"] = along(rows["left hip"], rows["right hip"], 0.5)
    rows["shoulder centre"] = along(shoulders, rows["head"], 0.25)
    rows["spine"] = along(rows["hip centre"], rows["shoulder centre"], 0.5)
    for side in SIDES:  # hands and feet go on in the line of the limb
        rows[f"{side} hand"] = along(rows[f"{side} elbow"], rows[f"{side} wrist"], 1.3)
        rows[f"{side} foot"] = along(rows[f"{side} knee"], rows[f"{side} ankle"], 1.25)
    return np.array(list(rows.values()))


FROM_CORE = _derivation()
