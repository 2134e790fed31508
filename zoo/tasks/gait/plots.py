"""A picture of a walk."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from zoo.tasks.gait.pipeline import Walk
from zoo.tasks.gait.skeletons.features import PHASES
from zoo.tasks.gait.skeletons.joints import JOINTS, PARENTS

_POSES = 7


def draw_walk(walk: Walk, caption: str, file: Path) -> None:
    """The distance between the ankles over the cycles found, and the mean cycle's skeleton from the side."""
    figure = Figure((10, 6.5), layout="constrained")
    top, bottom = figure.subplots(2)
    top.plot(walk.frames, walk.distance, color="k", linewidth=1)
    for number, (first, last) in enumerate(np.asarray(walk.bounds)):
        height = -0.02 - 0.025 * (number % 2)
        top.plot([first, last], [height] * 2, "|-", color="C2", label=None if number else "gait cycle")
    top.set(xlabel="frame", ylabel="distance between the ankles (m)")
    top.set_title(caption, parse_math=False)
    top.legend(loc="upper right")

    cycle = np.mean(walk.cycles, axis=0)
    for place, phase in enumerate(np.linspace(0, PHASES, _POSES, endpoint=False).astype(int)):
        for joint, parent in enumerate(PARENTS):
            _, y, z = cycle[phase, [joint, parent]].T
            colour = {"left": "C0", "right": "C3"}.get(JOINTS[joint].split()[0], "k")
            bottom.plot(z + 0.8 * place, y, ".-", color=colour, linewidth=1.5, markersize=4)
    bottom.set(aspect="equal", xticks=[], ylabel="metres from the head")
    bottom.set_title("The mean cycle from the side: left in blue, right in red")
    figure.savefig(file)
