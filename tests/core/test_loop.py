import keras
import numpy as np
import pytest

from zoo.learning.loop import Schedule, best_epoch, fit
from zoo.learning.speed import sped_up

INPUTS = np.random.default_rng(0).normal(size=(64, 3)).astype(np.float32)


def network():
    keras.utils.set_random_seed(0)
    return keras.Model(x := keras.Input((3,)), keras.layers.Dense(1)(x))


def train(model, schedule, checkpoint, validate=None, die_at=None):
    def make_batch(rows, rng, done):
        if done == die_at:
            raise KeyboardInterrupt
        return INPUTS[rows] + rng.normal(0, 0.1, (len(rows), 3)), INPUTS[rows, :1]

    return fit(
        model, np.arange(64), make_batch, lambda y, out: (y - out)[:, 0] ** 2, schedule, checkpoint, validate
    )


def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path):
    schedule = Schedule(4, 0.1, 16)
    history = train(unbroken := network(), schedule, tmp_path / "a.npz")
    with pytest.raises(KeyboardInterrupt):
        train(network(), schedule, tmp_path / "b.npz", die_at=0.5)
    resumed = network()
    assert train(resumed, schedule, tmp_path / "b.npz") == history
    np.testing.assert_array_equal(resumed.get_weights()[0], unbroken.get_weights()[0])
    assert history[-1]["loss"] < history[1]["loss"] / 2


def test_it_stops_early_and_keeps_the_start_if_nothing_beats_it(tmp_path):
    losses = iter(range(100))
    start = (model := network()).get_weights()[0]
    history = train(
        model, Schedule(50, 0.1, patience=2), tmp_path / "c.npz", lambda: {"val_loss": next(losses)}
    )
    assert (len(history), best_epoch(history)) == (3, 0)
    np.testing.assert_array_equal(model.get_weights()[0], start)


def test_the_quick_batch_norm_is_keras_own():
    maps = np.random.default_rng(0).normal(3, 2, (16, 8, 8, 4)).astype(np.float32)
    plain, quick = (
        keras.Model(x := keras.Input((8, 8, 4)), keras.layers.BatchNormalization(momentum=0.5)(x))
        for _ in "ab"
    )
    with sped_up(quick):
        np.testing.assert_allclose(quick(maps, training=True), plain(maps, training=True), atol=1e-4)
    np.testing.assert_allclose(quick(maps), plain(maps), atol=5e-3)
