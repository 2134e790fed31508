"""The training that keeps its pictures on the accelerator."""

from dataclasses import dataclass
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import ops

from tests.support import face, film, write
from training.accelerated import pictures
from training.accelerated.banks import face_bank
from training.accelerated.jobs import Workshop, recipe_of
from training.accelerated.loop import Learner, Pace
from training.accelerated.pictures import Variation
from training.accelerated.plan import plan_of
from training.tb.learning import films
from zoo.tasks.age.architecture import TEMPLATE
from zoo.tasks.tb.films.views import resample, standardise
from zoo.vision.align import align_faces


def rendered(bank, views, side, variation=Variation(), seed=0):
    draws = pictures.draw(np.zeros(len(views), int), views, variation, np.random.default_rng(seed))
    return np.asarray(pictures.Camera()(pictures.cut(bank, draws, side), draws))


@pytest.mark.parametrize("seed", range(3))
def test_a_training_crop_is_the_serving_graphs(seed, tmp_path):
    rng, photo = np.random.default_rng(seed), face(seed, 160)
    points = np.float32(
        (np.array(TEMPLATE) - 0.5) @ pictures.turns(rng.uniform(-0.4, 0.4, 1))[0] * 90
        + rng.uniform(70, 90, 2)
    )
    plan = plan_of(tmp_path, [write(tmp_path / "a.png", photo)], landmarks=[points], turns=0)
    bank = np.array(face_bank(tmp_path, tmp_path, plan, (np.array(TEMPLATE) - 0.5) * 0.8 + 0.5, 144))
    served = align_faces(tf.constant(photo), tf.constant(points[None]), TEMPLATE, 96).numpy()
    assert np.abs(rendered(bank, pictures.whole(1, 0.8), 96) - served).mean() < 2  # a pixel off gives 8


def test_a_training_view_of_a_film_is_the_serving_graphs():
    pixels, box = film(1, spots=True)[..., None], np.float32([0.1, 0.2, 0.8, 0.85])
    ours = films.standardised(rendered(pixels[None], films.box_views(box[None]), 224))
    assert np.abs(ours[0] - standardise(resample(np.float32(pixels), 224, box))).mean() < 0.5


def test_varied_pictures_differ_and_stay_in_range():
    varied = rendered(film()[None, ::8, ::8, None], pictures.whole(16), 32, films.STRONG)
    assert (
        0 <= varied.min() < varied.max() <= 255 and np.abs(np.diff(varied, axis=0)).mean((1, 2, 3)).min() > 1
    )


def test_a_learner_fits_only_its_own_parts_and_can_start_again():
    keras.utils.set_random_seed(0)
    student, teacher = (keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)]) for _ in range(2))
    bank, start, taught = (
        np.random.default_rng(0).integers(0, 4, (16, 4), np.uint8),
        student.get_weights(),
        teacher.get_weights(),
    )

    def outputs(bank, batch):
        rows = ops.cast(ops.take(bank, batch["rows"], axis=0), "float32")
        return {"error": (student(rows) - teacher(rows))[:, 0] ** 2}

    learner, runs = (
        Learner([student], bank, lambda *given: outputs(*given)["error"], outputs, fixed=[teacher]),
        [],
    )
    for _ in range(2):
        student.set_weights(start)
        runs.append(learner.run("run", Pace(200, 0.1, 0.0), lambda _: {"rows": np.arange(16)}))
    np.testing.assert_allclose(*runs, rtol=1e-5)
    np.testing.assert_array_equal(teacher.get_weights()[0], taught[0])
    assert learner.answer(np.arange(5), 4, lambda rows: {"rows": rows})["error"] == pytest.approx(
        [0] * 5, abs=0.01
    )


def test_a_stopped_run_resumes_to_the_same_weights(tmp_path):
    network = keras.Sequential([keras.Input((4,)), keras.layers.Dropout(0.2), keras.layers.Dense(1)])
    start = [variable.numpy() for variable in network.variables]
    learner = Learner(
        [network], np.zeros(1, np.uint8), lambda _, x: network(x["x"], training=True) ** 2, None
    )

    def run(checkpoint, stop=np.inf):
        rng = np.random.default_rng(0)

        def draw(share):
            if share > stop:
                raise RuntimeError("stopped")
            return {"x": rng.normal(size=(8, 4)).astype(np.float32)}

        for variable, value in zip(network.variables, start, strict=True):
            variable.assign(value)
        return learner.run("run", Pace(400, 1e-3), draw, checkpoint), network.get_weights()

    with pytest.raises(tf.errors.OpError, match="stopped"):
        run(file := tmp_path / "run.npz", stop=0.7)
    assert file.exists()
    np.testing.assert_equal(run(file), run(None))


@dataclass(frozen=True)
class Recipe:
    pace: Pace = Pace(1, 0.1)


def test_a_run_is_done_again_only_when_its_recipe_changes(tmp_path):
    shop, done = Workshop(tmp_path, tmp_path, False), []
    (tmp_path / "runs").mkdir()
    script = SimpleNamespace(RECIPES={"a": Recipe()}, learn=lambda _, runs: done.extend(runs))
    shop.learn(script, "a")
    shop.learn(script, "a", "a/pace.steps=5")
    script.RECIPES["a"] = Recipe(Pace(2, 0.1))
    shop.learn(script, "a")
    assert done == ["a", "a/pace.steps=5", "a"]
    assert recipe_of("a/pace.steps=5", script.RECIPES) == Recipe(Pace(5, 0.1))
