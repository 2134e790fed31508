"""A simulated walker, who is no real person: the demo's input."""

import numpy as np

from zoo.tasks.gait.skeletons.joints import PARENTS

# From each joint's parent, in metres, standing: x to the right, y up, z forward.
_TRUNK = [(0, 0, 0), (0, 0.08, -0.02), (0, 0.4, 0.01), (0, 0.19, 0.02)]
_ARM = np.array([(0.17, -0.12, 0), (0.04, -0.26, 0), (0, -0.23, 0), (0, -0.08, 0)])
_LEG = np.array([(0.08, -0.06, 0), (0, -0.46, 0), (0, -0.37, 0), (0, -0.05, 0.08)])
_LEFT = (-1, 1, 1)


def simulated_walk(person: int = 0, walk: int = 0, frames: int = 150) -> np.ndarray:
    """Kinect v1 frames (frames, 20, 3) at 30 a second, in metres with y up. People differ."""
    own, chance = np.random.default_rng(person), np.random.default_rng([person, walk])
    bones = np.concatenate([_TRUNK, _ARM * _LEFT, _ARM, _LEG * _LEFT, _LEG])
    sizes = own.normal(1, 0.05, 12)[np.r_[0:8, 4:8, 8:12, 8:12]] * own.normal(1, 0.04)
    period, hip, knee, arm, elbow = own.normal((36, 0.36, 0.8, 0.25, 0.3), (2.5, 0.04, 0.1, 0.07, 0.08))
    phase = 2 * np.pi * (np.arange(frames) / (period * chance.normal(1, 0.01)) + chance.random())

    pitch = np.zeros((frames, 20))  # how far each bone is swung forward
    for shoulder, hip_joint, turn in ((4, 12, phase), (8, 16, phase + np.pi)):
        pitch[:, shoulder + 1 : shoulder + 4] = -arm * np.sin(turn)[:, None] + (0, elbow, elbow)
        pitch[:, hip_joint + 1 : hip_joint + 4] = (0.1 + hip * np.sin(turn))[:, None]
        pitch[:, hip_joint + 2 : hip_joint + 4] -= (0.1 + knee * np.cos(turn + 0.4).clip(0) ** 2)[:, None]
    x, y, z = (bones * sizes[:, None]).T
    swung = np.stack(
        [x + 0 * pitch, y * np.cos(pitch) + z * np.sin(pitch), z * np.cos(pitch) - y * np.sin(pitch)], 2
    )
    points = np.zeros((frames, 20, 3))
    points[:, 0] = np.outer(np.arange(frames), (0, 0, 0.035)) + np.array([0.3, 0.1, 1])
    for joint in range(1, 20):
        points[:, joint] = points[:, PARENTS[joint]] + swung[:, joint]
    return (points + chance.normal(0, 0.004, points.shape)).astype(np.float32)
