import itertools

import keras
import numpy as np
import pytest

from zoo.learning.loop import Schedule, best_epoch, fit
from zoo.learning.speed import sped_up

INPUTS = np.random.default_rng(0).normal(size=(64, 3)).astype(np.float32)


def network():
    keras.utils.set_random_seed(0)
    return keras.Model(x := keras.Input((3,)), keras.layers.Dense(1)(x))


def train(model, schedule, checkpoint, validate=None, die_at=None, made_from=()):
    batches = itertools.count()

    def make_batch(rows, rng):
        if next(batches) == die_at:
            raise KeyboardInterrupt
        return INPUTS[rows] + rng.normal(0, 0.1, (len(rows), 3)), INPUTS[rows, :1]

    return fit(
        model,
        np.arange(64),
        make_batch,
        lambda y, out: (y - out)[:, 0] ** 2,
        schedule,
        checkpoint,
        validate,
        made_from,
    )


def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path):
    schedule = Schedule(4, 0.1, 16)
    history = train(unbroken := network(), schedule, tmp_path / "a.npz")
    with pytest.raises(KeyboardInterrupt):
        train(network(), schedule, tmp_path / "b.npz", die_at=8)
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


def test_a_run_killed_inside_an_epoch_goes_on_from_its_step(tmp_path, monkeypatch):
    monkeypatch.setattr("zoo.learning.loop._SAVE_EVERY", -1)
    steps = []

    def step(number, logs):
        steps.append(number)
        if len(steps) == 7:
            raise KeyboardInterrupt

    schedule = Schedule(3, 0.1, 16, callbacks=[keras.callbacks.LambdaCallback(on_train_batch_begin=step)])
    with pytest.raises(KeyboardInterrupt):
        train(network(), schedule, tmp_path / "a.npz")
    resumed = train(network(), schedule, tmp_path / "a.npz")
    assert steps[6:] == [2, 2, 3, 0, 1, 2, 3]
    assert resumed == train(network(), Schedule(3, 0.1, 16), tmp_path / "b.npz")


def test_another_schedule_or_other_data_never_resumes_an_old_checkpoint(tmp_path, caplog):
    caplog.set_level("INFO", "zoo")
    for schedule, data in [
        (Schedule(1, 0.1), INPUTS),
        (Schedule(1, 0.2), INPUTS),
        (Schedule(1, 0.1), -INPUTS),
    ]:
        train(network(), schedule, tmp_path / "a.npz", made_from=data)
    assert "Resuming" not in caplog.text
    train(network(), Schedule(1, 0.1), tmp_path / "a.npz", made_from=INPUTS.copy())
    assert "Resuming" in caplog.text


def test_callbacks_can_stop_the_run_and_change_its_rate(tmp_path):
    stopper = keras.callbacks.EarlyStopping(patience=1)
    losses = iter(range(100))
    history = train(
        network(),
        Schedule(9, 0.1, callbacks=[stopper]),
        tmp_path / "a.npz",
        lambda: {"val_loss": next(losses)},
    )
    assert len(history) == 3
    start = (model := network()).get_weights()[0]
    halt = keras.callbacks.LearningRateScheduler(lambda epoch, rate: 0.0)
    train(model, Schedule(2, 0.1, callbacks=[halt]), tmp_path / "b.npz")
    np.testing.assert_array_equal(model.get_weights()[0], start)
