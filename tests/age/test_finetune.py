import logging

import keras
import numpy as np
import pytest

import zoo
from tests import tiny
from tests.support import face, loaded, need_hub, write
from zoo.learning.comparison import Scores, compare
from zoo.tasks.age.train import AgeTrainer
from zoo.vision.checkpoints import RESNET18


def changed_layers(a, b):
    pairs = zip(a.network.layers, b.network.layers, strict=True)
    return {
        x.name for x, y in pairs if any(map(lambda v, w: np.any(v != w), x.get_weights(), y.get_weights()))
    }


def test_with_few_examples_only_the_head_trains(tmp_path):
    tiny.ages(tmp_path)
    tuned = loaded("age-fast").finetune(tmp_path, epochs=2)
    assert changed_layers(tuned, loaded("age-fast")) == {"head"}
    assert "Measuring takes 100 usable examples" in tuned.card and not tuned.manifest.measurements


def test_from_scratch_keeps_none_of_our_weights_or_terms(tmp_path):
    need_hub(RESNET18.fetch)
    tiny.ages(tmp_path)
    tuned = loaded("age-fast").finetune(tmp_path, epochs=1, from_scratch=True)
    assert {"conv1", "head"} <= changed_layers(tuned, loaded("age-fast"))
    assert tuned.manifest.parent is None and tuned.manifest.terms == [RESNET18.terms]


def test_a_killed_run_resumes_and_is_measured_on_people_it_never_saw(tmp_path, monkeypatch, caplog):
    rows = [f"{write(tmp_path / f'{n}.png', face(n + 1, 64)).name},{3 + n % 3},p{n // 2}" for n in range(130)]
    table = write(tmp_path / "ages.csv", "\n".join(["path,age,person", *rows]))
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "cache"))  # other tests leave stopped runs in theirs
    parent = zoo.load("age-fast")
    keras.utils.set_random_seed(0)
    parent.network = zoo.build("age-fast", blocks=1, input_shape=(32, 32, 3))  # quick to train
    monkeypatch.setattr(AgeTrainer, "duplicate_likeness", 0.999)  # one portrait stands in for many people

    def kill(epoch, logs):
        if epoch == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        parent.finetune(
            table,
            epochs=6,
            learning_rate=0.02,
            callbacks=[keras.callbacks.LambdaCallback(on_epoch_begin=kill)],
        )
    with caplog.at_level(logging.INFO, "zoo"):
        tuned = parent.finetune(table, epochs=6, learning_rate=0.02)

    assert "Resuming after epoch 3" in caplog.text
    assert "Result: better than age-fast" in tuned.card
    seen = tuned.has_seen(tuned.read_data(table)).reshape(-1, 2)
    after, before, _ = (part.figures[0] for part in tuned.manifest.measurements)
    assert after.n == before.n == 2 * (~seen.any(axis=1)).sum() >= 20
    assert not list((tmp_path / "cache" / "runs").iterdir())


@pytest.mark.parametrize(
    ("right_after", "words"), [(40, "better than"), (21, "not clearly"), (19, "lower than"), (5, "WORSE")]
)
def test_a_worse_model_is_never_called_better(right_after, words):
    def scores(right):
        return Scores([], (np.arange(40) < right).astype(float), np.arange(40), "them")

    sentence, _ = compare("age-fast", "accuracy", scores(20), scores(right_after))
    assert sentence.startswith(f"Result: {words}")


def test_nothing_usable(tmp_path):
    write(tmp_path / "0-10" / "wall.png", np.zeros((64, 64), np.uint8))
    with pytest.raises(zoo.DataError, match="no face was found"):
        loaded("age-fast").finetune(tmp_path)
