import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import zoo
from tests import tiny
from tests.support import film, loaded, write
from zoo.metrics.intervals import auc
from zoo.tasks.tb.screening.calibration import Calibration, vote
from zoo.tasks.tb.train import ScreeningTrainer


def test_platt_scaling_recovers_a_known_curve():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 3, 5000)
    fitted = Calibration.fit(logits, (rng.random(5000) < expit(0.5 * logits - 1)).astype(int))
    assert (fitted.slope, fitted.intercept) == pytest.approx((0.5, -1), abs=0.08)


@pytest.mark.parametrize(("positives", "sensitivity"), [(10, 0.9), (35, 0.9), (60, 0.95)])
def test_the_threshold_keeps_its_sensitivity_on_new_films(positives, sensitivity):
    draws = np.sort(np.random.default_rng(0).random((2000, positives)))
    caught = [1 - Calibration(slope=1, intercept=0, positives=row).threshold(sensitivity) for row in draws]
    assert sensitivity - 0.005 < np.mean(caught) < sensitivity + 1 / positives


@pytest.mark.parametrize("seed", range(3))
def test_auc_matches_scikit_learn_with_ties(seed):
    rng = np.random.default_rng(seed)
    truth, scores = rng.integers(0, 2, 80), rng.integers(0, 6, 80)
    assert auc(truth, scores) == pytest.approx(roc_auc_score(truth, scores))


def test_the_majority_score_passes_a_threshold_when_two_members_do():
    members = np.random.default_rng(0).random((200, 3))
    np.testing.assert_array_equal(vote(members, "majority") > 0, (members > 0.5).sum(axis=1) >= 2)


def test_the_user_chooses_the_sensitivity():
    thresholds = [zoo.load("tb-fast", sensitivity=s).manifest.threshold for s in (0.8, 0.9, 0.97)]
    assert thresholds[0] > thresholds[1] == loaded("tb-fast").manifest.threshold > thresholds[2]
    for wrong in (0.9999, 90):
        with pytest.raises(zoo.ModelError, match="sensitivity"):
            zoo.load("tb-fast", sensitivity=wrong)


def test_the_ensemble_gives_each_member_and_either_vote():
    majority, soft = loaded("tb-ensemble"), zoo.load("tb-ensemble", vote="soft")
    assert list(majority.predict(film())[0].members) == ["inception_v3", "vgg16", "custom"]
    steady, moved = (
        [r.tb_probability for r in model.results_for(np.float32([[0.1, 0.2, 0.3], [0.1, 0.2, 0.9]]))]
        for model in (majority, soft)
    )
    assert steady[0] == steady[1] and moved[0] < moved[1]


def test_calibrating_alone_sets_a_new_threshold(small_tb, command, tmp_path):
    for seed in range(1, 33):
        write(tmp_path / "site" / ("normal", "TB")[seed % 2] / f"{seed}.png", film(seed, spots=seed % 2))
    done = command("finetune", small_tb, tmp_path / "site", "--out", tmp_path / "m", "--calibrate-only")
    tuned, parent = zoo.load(tmp_path / "m"), zoo.load(small_tb)
    assert "Calibrated on 32 held-out films" in done.out
    assert tuned.files["weights.safetensors"] == parent.files["weights.safetensors"]
    assert tuned.manifest.threshold != parent.manifest.threshold

    evaluation = tuned.evaluate(tmp_path / "site", tmp_path / "report")
    assert evaluation.figure("sensitivity").value >= 0.9 and evaluation.trained_on_data
    assert {file.name for file in (tmp_path / "report").glob("*.png")} == {"roc.png", "calibration.png"}


def test_too_few_positives_leave_the_threshold_and_say_so(tmp_path):
    tiny.films(tmp_path)
    tuned = loaded("tb-fast").finetune(tmp_path, calibrate_only=True)
    assert tuned.manifest.threshold == loaded("tb-fast").manifest.threshold
    assert "threshold are unchanged. New ones take 10 films with TB" in tuned.card


def test_finetuning_resets_the_calibration_and_reports_on_held_out_films(small_tb, tmp_path, monkeypatch):
    monkeypatch.setattr(ScreeningTrainer, "duplicate_likeness", 1.1)  # all are one average film
    for seed in range(1, 111):
        write(tmp_path / ("normal", "TB")[seed % 2] / f"{seed}.png", film(seed, spots=seed % 2)[::2, ::2])
    tuned = (parent := zoo.load(small_tb)).finetune(tmp_path, epochs=1)
    assert tuned.settings.calibrations != parent.settings.calibrations
    assert [part.figures[0].n for part in tuned.manifest.measurements] == [22] * 3


def test_folding_the_calibration_into_the_head_changes_no_answer():
    (model := loaded("tb-fast").copy()).fold_calibration()
    before, after = (each.predict(film(1, spots=True))[0] for each in (loaded("tb-fast"), model))
    assert after.tb_probability == pytest.approx(before.tb_probability, abs=1e-4)
    assert after.members["dinov2"] == pytest.approx(after.tb_probability, abs=1e-4)
    assert (after.threshold, after.label) == (before.threshold, before.label)
