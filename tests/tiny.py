"""For each model, a data set just large enough to fine-tune on; and a quick stand-in for `tb-fast`."""

import keras
import numpy as np
from sklearn.linear_model import LogisticRegression

import zoo
from tests.support import face, film, loaded, write
from zoo.store.weights import copy_layers
from zoo.tasks.gait.skeletons.simulate import simulated_walk


def ages(folder):
    for seed in range(4):
        write(folder / ("0-10", "55+")[seed % 2] / f"{seed}.png", face(seed))


def films(folder, first=0, count=4):
    for seed in range(first, first + count):
        write(folder / ("not_tb", "tb")[seed % 2] / f"{seed}.png", film(seed, spots=seed % 2))
    return folder


def screening_model(folder):
    """Save `small-tb`: `tb-fast`'s first block on small views, calibrated to call the films with spots."""
    model = zoo.load("tb-fast")
    network = zoo.build("tb-fast", blocks=1, input_shape=(84, 84, 1))
    copy_layers(model.network, network, skip={"embeddings"})
    network.get_layer("embeddings").set_weights([np.zeros((1, 384)), np.zeros((6, 6, 384))])
    model.network = network
    views, truth = next(iter(model.dataset(films(folder / "training", 200, 24), training=False)))
    features = keras.Model(network.input, network.get_layer("pooled").output)(views)
    head = LogisticRegression(C=10).fit(features, np.ravel(truth))
    network.get_layer("head").set_weights([head.coef_.T, head.intercept_])
    model.calibrate(films(folder / "held-out", 300, 30)).revise(training=[])
    model.save(folder / "small-tb")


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
