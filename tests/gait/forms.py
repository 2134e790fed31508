"""One simulated walk, as other sensors and recorders would give it."""

import numpy as np
from scipy.interpolate import CubicSpline

from zoo.tasks.gait.skeletons.joints import JOINTS
from zoo.tasks.gait.skeletons.simulate import simulated_walk

WALK = simulated_walk(3).round(4)
SDK = [f"{joint.split()[-1].title()}{joint.split()[0].title() * (' ' in joint)}" for joint in JOINTS]
SDK[0], SDK[2] = "HipCenter", "ShoulderCenter"
ORDER = np.random.default_rng(0).permutation(20)

# Each layout's joints as places in Kinect v1's, written out from its makers' lists. A joint that v1 lacks
# takes a neighbour's place.
PLACES = {
    "Kinect v2": [0, 1, 3, *range(3, 20), 2, 7, 7, 11, 11],
    "Azure Kinect": [0, 1, 1, 2, 2, 4, 5, 6, 7, 7, 7, 2, 8, 9, 10, 11, 11, 11, *range(12, 20), *[3] * 6],
    "Calgary": [15, 14, 13, 12, 19, 18, 17, 16, 0, 1, 2, 3, 4, 8, 6, 10, 5, 9],
    "MediaPipe": [*[3] * 11, 4, 8, 5, 9, 6, 10, *[7, 11] * 3, 12, 16, 13, 17, 14, 18, 15, 19, 15, 19],
    "Human3.6M": [0, 16, 17, 18, 12, 13, 14, 1, 2, 2, 3, 4, 5, 6, 8, 9, 10],
}
V2 = WALK[:, PLACES["Kinect v2"]]


def text(rows, separator=",", header=()):
    return "\n".join(separator.join(map(str, row)) for row in (*header, *rows)) + "\n"


def long_rows(walk=WALK):
    return [(frame, joint, *walk[frame, joint]) for frame in range(len(walk)) for joint in ORDER]


def timed(rows, fps=30):
    return [(f"{n / fps:.3f}", *row) for n, row in enumerate(rows)]


def flat(walk):
    return walk.reshape(len(walk), -1)


def titles(names, form="{}_{}", axes="xyz"):
    return [form.format(name, axis) for name in names for axis in axes]


def at_rate(walk, fps):
    """A walk of 30 frames a second, as a sensor of another rate would give it."""
    return CubicSpline(np.arange(len(walk)), walk)(np.arange(0, len(walk) - 1, 30 / fps)).round(4)
