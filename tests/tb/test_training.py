from dataclasses import replace

import numpy as np

import zoo
from tests.support import film, need_hub
from training.tb.__main__ import main
from training.tb.ensemble import PAPER, fit_whole
from training.tb.study import Study
from zoo.tasks.tb.architecture import ENSEMBLE_SIDE
from zoo.vision.checkpoints import VGG16


def test_no_patient_crosses_a_split(data, tmp_path):
    study = Study.read(data, tmp_path, quick=False)
    people = np.array([example.person for example in study.examples])
    for fold in (*study.folds(3), study.new_site, study.shipped):
        training, validation, test = (set(people[rows]) for rows in fold[1:])
        assert not (training & validation or training & test or validation & test)
    assert sorted(np.concatenate([fold.test for fold in study.folds(10)])) == list(range(700))


def test_the_script(data, tmp_path, monkeypatch):
    monkeypatch.setattr(Study, "folds", lambda study, count, folds=Study.folds: folds(study, count)[:1])
    main(["--quick", "--data", str(data), "--out", str(tmp_path)])
    for name, headline in {"lung-segmenter": "Dice", "tb-ensemble": "AUC", "tb-fast": "AUC"}.items():
        assert zoo.load(tmp_path / name).manifest.headline.name == headline


def test_the_papers_schedule_trains_all_three_networks_whole(tmp_path):
    from safetensors.numpy import load_file

    imagenet = load_file(need_hub(VGG16.fetch))["features.0.weight"].transpose(2, 3, 1, 0)
    films = np.stack([film(seed, spots=seed)[:ENSEMBLE_SIDE, :ENSEMBLE_SIDE, None] for seed in range(2)])
    rows, schedule = (np.arange(2), np.arange(0)), replace(PAPER, epochs=1, batch_size=1)
    network = fit_whole(films, np.arange(2), rows, schedule, tmp_path / "whole.npz")
    for layer in ("features-0", "custom-features-0"):
        assert 0 < np.abs(network.get_layer(layer).kernel - imagenet).max() < 1e-4
    assert np.any(network.get_layer("head-inception_v3").kernel.numpy())
