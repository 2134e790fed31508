from typing import get_args

import keras
import numpy as np
import pytest

import zoo
from tests.support import face, loaded, need_hub, write
from training.face.__main__ import main
from training.face.lfw import Lfw
from training.face.people import fiw_photos
from zoo.tasks.face.architecture import Pairing, face_hybrid
from zoo.tasks.face.verification.tops import Top, fit_top, top_scores
from zoo.vision.checkpoints import RESNET18


@pytest.mark.parametrize("kind", get_args(Top))
def test_each_top_classifier_learns_and_runs_in_the_export(kind, tmp_path):
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    same = np.arange(1100) % 2 == 0
    odds = rng.beta(2 + same[:, None], 3 - same[:, None], (1100, 32))
    features = np.float32(np.stack([1 - odds, odds], 2).reshape(1100, 64))
    top = fit_top(kind, features[:1000], same[:1000], tmp_path / "top.npz")
    assert np.mean((top_scores(top, features[1000:]) > 0) == same[1000:]) > 0.9
    if kind != "mlp":  # which the contract test exports
        (model := zoo.load("face-hybrid")).use_top(top)
        again = zoo.load(model.save(tmp_path / "m"))
        assert again.manifest.personal == (kind == "svm")
        assert kind == "bayes" or again.export(tmp_path / "repo").exists()  # a dense layer, as the MLP
        assert again.verify(face(), face(1)).score != loaded("face-hybrid").verify(face(), face(1)).score


@pytest.mark.parametrize(
    ("pairing", "shape"), list(zip(get_args(Pairing), [(64, 128, 3), (64, 64, 9), (128, 64, 3)], strict=True))
)
def test_the_pairings(pairing, shape):
    assert face_hybrid(pairing).get_layer("net1-conv0").input.shape[1:] == shape


def test_no_person_crosses_lfws_folds(data, tmp_path):
    lfw = Lfw.read(data / "lfw", tmp_path, quick=False)
    assert len(set(zip(lfw.people, lfw.photo_folds, strict=True))) == len(set(lfw.people))
    np.testing.assert_array_equal(lfw.photo_folds[lfw.pairs.rows].T, [np.repeat(np.arange(10), 600)] * 2)
    assert lfw.others(9) == (list(range(8)), 8)


@pytest.mark.parametrize(("name", "options"), [("face-embed", {}), ("face-hybrid", {"top": "bayes"})])
def test_finetuning_on_real_people_that_the_parent_has_not_seen(name, options, data, tmp_path):
    lfw = Lfw.read(data / "lfw", tmp_path, quick=False)
    counts = np.bincount(lfw.people)[lfw.people]
    folders = sorted(
        {lfw.photos[row].path.parent for row in np.flatnonzero((lfw.photo_folds == 9) & (counts == 2))}
    )
    for folder in folders[:55]:
        (tmp_path / folder.name).symlink_to(folder)
    tuned = loaded(name).finetune(tmp_path, epochs=1, **options)
    assert [part.title for part in tuned.manifest.measurements] == ["After", "Before", "Change"]
    assert tuned.manifest.threshold != loaded(name).manifest.threshold
    assert zoo.load(tuned.save(tmp_path / "m")).manifest.identity.checksum == tuned.manifest.identity.checksum


def test_the_training_script(data, tmp_path):
    need_hub(RESNET18.fetch)
    loaded("face-sface")
    main(["--quick", "--data", str(data), "--out", str(tmp_path)])
    assert "aged 1-2" in zoo.load(tmp_path / "face-sface").card
    assert "top: svm" in zoo.load(tmp_path / "face-hybrid").card
    assert "Galleries" in zoo.load(tmp_path / "face-embed").card


def test_families_are_read_in_either_layout(tmp_path):
    photos = [write(tmp_path / folder / "a.jpg", b"") for folder in ("F0001-MID1", "F0002/MID1")]
    assert fiw_photos(tmp_path) == {photos[0]: "F0001-MID1", photos[1]: "F0002-MID1"}
