"""For each model, a data set just large enough to fine-tune on."""

import numpy as np

from tests.support import face, film, loaded, write
from zoo.tasks.gait.skeletons.simulate import simulated_walk


def ages(folder):
    for seed in range(4):
        write(folder / ("0-10", "55+")[seed % 2] / f"{seed}.png", face(seed))


def films(folder):
    for seed in range(4):
        write(folder / ("not_tb", "tb")[seed % 2] / f"{seed}.png", film(seed, spots=seed % 2))


def masks(folder):
    for seed in range(3):
        (lungs,) = loaded("lung-segmenter").predict(write(folder / "films" / f"{seed}.png", film(seed)))
        write(folder / "masks" / f"{seed}.png", lungs.mask_png)


def photos(folder):
    for seed in range(1, 5):
        write(folder / ("Ann", "Bo")[seed % 2] / f"{seed}.png", face(seed))


def walks(folder, people=3, each=3, first=1):
    for person in range(first, first + people):
        (folder / f"walker {person}").mkdir(parents=True)
        for walk in range(each):
            np.save(folder / f"walker {person}" / f"{walk}.npy", simulated_walk(person, walk))


def person(seed):
    """A new neutral face, drawn from the shipped shape model."""
    model = loaded("expression-kasm").shapes.model
    rows = np.random.default_rng(seed).choice(model["points"].shape[0], 4)
    points = model["points"].numpy()[rows]
    rested = (points - model.displacement(points)).numpy()
    mix = rested[:2].mean(axis=0) + (rested[2] - rested[3]) / 2
    return (model["mean"] + model.expand(mix[None])[0]).numpy().reshape(-1, 3) * 7


def shapes(folder):
    for seed in range(3):
        (folder / f"p{seed}").mkdir(parents=True)
        np.save(folder / f"p{seed}" / "neutral.npy", person(seed))
        np.save(
            folder / f"p{seed}" / "sad.npy", loaded("expression-kasm").add_expression(person(seed), "sad")
        )


DATA = {
    "age-fast": ages,
    "age-ensemble": ages,
    "tb-fast": films,
    "tb-ensemble": films,
    "lung-segmenter": masks,
    "face-embed": photos,
    "face-hybrid": photos,
    "face-sface": photos,
    "gait-embed": walks,
    "gait-ols": walks,
    "expression-kasm": shapes,
}
