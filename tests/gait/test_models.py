import tarfile
from pathlib import Path

import numpy as np
import pytest

import zoo
from tests import tiny
from tests.gait.forms import PLACES, at_rate
from tests.support import assert_same, loaded
from training.gait import __main__ as script
from zoo.tasks.gait.fitting import selection
from zoo.tasks.gait.model import PROJECTION
from zoo.tasks.gait.skeletons.simulate import simulated_walk

both = pytest.mark.parametrize("name", ["gait-embed", "gait-ols"])


@both
@pytest.mark.parametrize("people", [1, 2, 5])
def test_enrolled_walkers_are_named(name, people, tmp_path):
    tiny.walks(tmp_path / "walks", people)
    model = zoo.load(loaded(name).enroll(tmp_path / "walks").save(tmp_path / "staff"))
    results = model.predict([simulated_walk(person, 8) for person in range(1, people + 1)])
    assert [result.identity for result in results] == model.people


@both
def test_strangers_of_any_size_are_not_named(name, tmp_path):
    tiny.walks(tmp_path, people=5)
    walks = [simulated_walk(person) * size for person in range(20, 40) for size in (0.7, 0.85, 1, 1.15)]
    results = loaded(name).enroll(tmp_path).predict([*walks, simulated_walk(1, 8) * 0.7])
    assert np.mean([result.identity is not None for result in results]) <= 0.05
    assert results[-1].identity is None


def test_the_svm_is_served_and_a_refused_row_names_no_one(tmp_path, served):
    tiny.walks(tmp_path)
    model = loaded("gait-ols").enroll(tmp_path)
    server, _ = served("ols-staff", model)
    assert_same(
        model.predict(simulated_walk(2, 8), server.rest_url, "ols-staff")[0],
        model.predict(simulated_walk(2, 8))[0],
    )
    outputs = model.run(model.signatures()["serving_default"])(
        {"frames": np.zeros((1, 50, 20, 3), np.float32)}
    )
    assert outputs["nearest"][0] == outputs["identity"][0] == b"" and outputs["score"][0] <= -1e9


@both
def test_finetuning_is_measured_on_other_people(name, tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "COUNTS", (8, 60))
    tiny.walks(tmp_path, people=25)
    tuned = loaded(name).finetune(tmp_path)
    assert "15 walks of 5 people whom neither model was trained on" in tuned.card
    assert tuned.settings.prior != loaded(name).settings.prior and not tuned.manifest.personal
    assert tuned.manifest.threshold >= loaded(name).manifest.threshold


@both
def test_real_walkers_it_never_trained_on(name, data, tmp_path):
    for person in sorted((data / "kgbd").iterdir())[:10]:
        (tmp_path / person.name).symlink_to(person)
    evaluation = loaded(name).evaluate(tmp_path)
    assert evaluation.n_failed == 0 and not evaluation.trained_on_data
    assert evaluation.figure("rank-1").value > (0.95 if name == "gait-embed" else 0.85)


def test_the_training_script(data, tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "COUNTS", (8, 60))
    script.main(["--quick", "--data", str(data), "--out", str(tmp_path)])
    for name in ("gait-embed", "gait-ols"):
        assert zoo.load(tmp_path / name).manifest.headline.name == "rank-1"


@pytest.mark.parametrize("name", ["gait-gallery", "ols-gallery"])
def test_a_folder_of_the_first_release_takes_new_skeletons_and_fps(name, tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "stored" / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    model, walk = zoo.load(tmp_path / "folders" / name, fps=60), at_rate(simulated_walk(2, 8), 60)
    results = model.predict([walk, walk[:, PLACES["Azure Kinect"]], walk[:, PLACES["Human3.6M"]]])
    assert results[0].identity == results[1].nearest == "walker 2"
    assert len(results[2].cycles) == len(results[0].cycles)


def test_starting_anew_keeps_nothing_of_the_parents_projection(tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "COUNTS", (8,))
    tiny.walks(tmp_path, people=25, each=2)
    tuned = loaded("gait-ols").finetune(tmp_path, from_scratch=True)
    assert tuned.files[PROJECTION] != loaded("gait-ols").files[PROJECTION] and not tuned.manifest.terms
