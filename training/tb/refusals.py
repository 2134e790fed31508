"""The film check's figures: what it refuses of each site's films, and what it lets through of the rest."""

from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from training.accelerated.jobs import Workshop
from training.tb.learning import drawings
from training.tb.screening import paths_of
from zoo.inference.results import Failure
from zoo.metrics.intervals import share
from zoo.store.manifest import Measurement
from zoo.tasks.tb.model import LungSegmenter

SPOILT = 120  # films of each kind, at most
_OTHER_THINGS = {"lateral": "lateral films", "ct": "CT slices", "pets": "cats and dogs"}


def _enlarged(film: np.ndarray) -> np.ndarray:
    """Large enough for a half to pass the limit of size."""
    return cv2.resize(
        film, None, fx=(zoom := max(480 / min(film.shape), 1)), fy=zoom, interpolation=cv2.INTER_CUBIC
    )


def in_viewer(film: np.ndarray, rng: Generator) -> np.ndarray:
    """A screenshot of the film in a program's window."""
    screen = cv2.resize(drawings.viewer(rng, 720), (int(rng.integers(900, 1300)), 720))
    side, (x, y) = int(rng.integers(420, 600)), rng.integers(-25, 25, 2)
    top, left = (720 - side) // 2 + y, (screen.shape[1] - side) // 2 + x
    screen[top : top + side, left : left + side] = cv2.resize(
        film, (side, side), interpolation=cv2.INTER_AREA
    )
    return screen


def off_screen(film: np.ndarray, rng: Generator) -> np.ndarray:
    """A slanted photo of the film on a monitor, with a bezel, a room, glare and moire."""
    monitor = np.pad(cv2.resize(film, (560, 560)), int(rng.integers(10, 50)), constant_values=20)
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    seen = 800 * (0.5 + (corners - 0.5) * rng.uniform(0.75, 1) + rng.uniform(-0.04, 0.04, (4, 2)))
    slant, room = (
        cv2.getPerspectiveTransform(corners * len(monitor), seen.astype(np.float32)),
        drawings.generated(rng, 800),
    )
    photo = cv2.warpPerspective(monitor, slant, (800, 800), room, borderMode=cv2.BORDER_TRANSPARENT) / 255
    y, x = np.indices(photo.shape) / 800
    glare = rng.uniform(0, 0.3) * np.exp(-((x - rng.random()) ** 2 + (y - rng.random()) ** 2) / 0.05)
    moire = 0.03 * np.sin(rng.uniform(150, 500) * (x + rng.uniform(-0.5, 0.5) * y + 0.1 * x * y))
    return (255 * (photo ** rng.uniform(0.7, 1.2) + glare + moire)).clip(0, 255).astype(np.uint8)


SPOILERS: dict[str, Callable[[np.ndarray, Generator], np.ndarray]] = {
    "top halves": lambda film, _: np.array_split(_enlarged(film), 2)[0],
    "bottom halves": lambda film, _: np.array_split(_enlarged(film), 2)[1],
    "left or right halves": lambda film, rng: np.array_split(_enlarged(film), 2, axis=1)[rng.integers(2)],
    "negatives": lambda film, _: film.max() - film,
    "sideways or upside down": lambda film, rng: np.rot90(film, int(rng.integers(1, 4))),
    "inside a viewer's window": in_viewer,
    "photographed off a screen": off_screen,
}


def refusals(model: LungSegmenter, shop: Workshop, part: int) -> list[Measurement]:
    """On one part of the plan."""
    plan, rng = shop.plan, np.random.default_rng(1)
    here, is_film = plan["part"] == part, plan["label"] != "refuse"

    def refused(inputs: Sequence[Any]) -> np.ndarray:
        return np.array([isinstance(result, Failure) for result in model.stream(inputs)], bool)

    flags, real, others = np.zeros(len(here), bool), [], []
    flags[here] = refused(paths_of(shop, here))
    for site in dict.fromkeys(plan["site"][is_film].tolist()):
        rows = here & (plan["site"] == site)
        real += share("refused", flags[rows], site, plan["patient"][rows])
    things = np.array([_OTHER_THINGS.get(site, "other body parts") for site in plan["site"]])
    others += share(
        "scored", ~flags[here & ~is_film & (plan["site"] != "pets")], "all X-rays and CT of other kinds"
    )
    for thing in np.unique(things[~is_film]).tolist():
        others += share("scored", ~flags[here & ~is_film & (things == thing)], thing)
    photos = sorted((shop.data / "lfw").glob("*/*.jpg"))
    others += share(
        "scored", ~refused(photos[:: len(photos) // (2 if shop.quick else SPOILT)]), "photos of people"
    )
    chosen = rng.permutation(np.flatnonzero(here & is_film & ~flags))[: 2 if shop.quick else SPOILT]
    films = [np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)) for path in paths_of(shop, chosen)]
    for name, spoil in SPOILERS.items():
        others += share("scored", ~refused([spoil(film, rng) for film in films]), name)
    first = "The shipped weights, on test patients. Many of kermany's children are cropped into the lungs."
    second = (
        "Pictures that the check was not trained on, though it saw others of the same sources, LFW apart. "
        "The last seven rows are made from test films of every source; the windows come from the code that "
        "drew those in training."
    )
    return [
        Measurement(title="The film check: frontal films", method=first, figures=real),
        Measurement(title="The film check: other pictures", method=second, figures=others),
    ]
