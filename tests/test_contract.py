"""What every model in the registry must do."""

import json
from pathlib import Path

import keras
import pytest

import zoo
from tests import tiny
from tests.support import answer, assert_same, loaded, near, write
from training.ship import cards
from zoo import registry
from zoo.inference.results import Failure

every_model = pytest.mark.parametrize("name", registry.MODELS)
KNOWN = {
    file.stem: json.loads(file.read_text()) for file in Path(__file__).with_name("known_answers").iterdir()
}


def sample(name):
    return loaded(name).sample()[1]


def in_place_of(good, bad):
    return (good[0], bad) if isinstance(good, tuple) else bad


@every_model
def test_build_gives_a_keras_model(name):
    assert isinstance(loaded(name).network, keras.Model)
    assert isinstance(zoo.build(name), keras.Model)


@every_model
def test_known_answer(name, optimised):
    model = loaded(name)
    got = answer(model.predict([sample(name)])[0])
    ((row, _),) = model.ask("serving_default", [sample(name)])
    got |= {f"{key} {n}": row[key].flat[n] for key in ("template", "points") if key in row for n in range(3)}
    assert {key: got[key] for key in KNOWN[name]} == near(KNOWN[name], 0.01, 0.005)


@every_model
def test_the_card_has_figures_limits_and_terms(name):
    manifest = loaded(name).manifest
    assert manifest.headline.low <= manifest.headline.value <= manifest.headline.high
    assert manifest.limits and manifest.terms and manifest.data and not manifest.personal


@every_model
def test_a_batch_equals_one_by_one_and_bad_input_disturbs_nothing(name, tmp_path):
    model, good = loaded(name), sample(name)
    tiny.DATA[name](tmp_path / "data")
    other = in_place_of(good, model.expand(tmp_path / "data")[1])
    bad = [write(tmp_path / "empty.png", b""), write(tmp_path / "a.txt", "Dear Sir"), tmp_path / "missing"]
    first, *failures, last = model.stream([good, *(in_place_of(good, file) for file in bad), other])
    assert_same(first, model.predict([good])[0])
    assert_same(last, model.predict([other])[0])
    for file, failure in zip(bad, failures, strict=True):
        assert isinstance(failure, Failure) and str(file) in failure.error
    with pytest.raises(zoo.InputError):
        model.predict([in_place_of(good, 3.5)])


@every_model
def test_finetune_save_and_reload(name, tmp_path):
    parent = loaded(name)
    before = parent.predict([sample(name)])[0]
    tiny.DATA[name](tmp_path / "data")
    tuned = parent.finetune(tmp_path / "data", epochs=2)
    again = zoo.load(tuned.save(tmp_path / "tuned"))

    assert again.manifest.parent == parent.manifest.identity
    assert again.manifest.terms == parent.manifest.terms
    assert again.files != parent.files and "not measured" in again.card
    assert_same(again.predict([sample(name)])[0], tuned.predict([sample(name)])[0], 1e-5)
    assert parent.predict([sample(name)])[0] == before
    with pytest.raises(zoo.ModelError, match="never overwritten"):
        tuned.save(tmp_path / "tuned")


def test_no_card_is_stale():
    stale = [file for file, text in cards().items() if file.read_text("utf-8") != text]
    assert not stale, "run: python -m training.ship"


def test_the_weights_fit_the_wheel():
    assert sum(file.stat().st_size for file in registry.PRETRAINED.rglob("*")) < 94e6
