from dataclasses import replace

import cv2
import numpy as np
import pytest

import zoo
from tests.support import film, need_hub, need_large_downloads
from training.accelerated.jobs import Workshop
from training.accelerated.plan import TRAINING
from training.tb.__main__ import main
from training.tb.ensemble import DRAFT, PAPER, as_in_paper, fit_whole
from training.tb.learning.ensemble import RECIPES, Member, trainings
from training.tb.left_out import LeftOut
from training.tb.plan import list_films
from training.tb.study import Study
from zoo.tasks.tb.model import TbEnsemble
from zoo.vision.checkpoints import VGG16


def test_no_patient_crosses_a_split(data, tmp_path):
    plan = list_films(Study.read(data, tmp_path, quick=False))
    for column in ("part", "fold"):
        assert len(set(zip(plan["patient"], plan[column], strict=True))) == len(set(plan["patient"]))
    for name, allowed in trainings(plan, final=True):
        assert not (
            allowed & ((plan["site"] == name) | (np.char.add("fold-", plan["fold"].astype(str)) == name))
        ).any()
    assert (plan["fold"] >= 0).sum() == 700


@pytest.mark.parametrize("seed", range(3))
def test_the_threshold_keeps_any_sensitivity_at_the_worst_site(seed):
    rng = np.random.default_rng(seed)
    sites, truth = np.repeat(["a", "b", "c"], [80, 400, 200]), rng.random(680) < 0.5
    plan = {"site": sites, "label": np.where(truth, "tb", "normal"), "part": np.full(680, TRAINING)}
    logits = {site: rng.normal(rng.uniform(-1, 1) + rng.uniform(1, 3) * truth) for site in "abc"}
    for sensitivity in (0.7, 0.9, 0.95):
        left_out = LeftOut(plan, logits, np.ones(680, bool), sensitivity)
        found = [left_out.calls(site)[truth & (sites == site)].mean() for site in "abc"]
        assert sensitivity <= min(found) < sensitivity + 0.06


def test_the_script(data, tmp_path):
    need_large_downloads()
    main(["--quick", "--data", str(data), "--out", str(tmp_path)])
    for name, headline in {
        "lung-segmenter": "Dice",
        "tb-ensemble": "left-out",
        "tb-fast": "left-out",
    }.items():
        assert headline in zoo.load(tmp_path / name).manifest.headline.name


def test_a_stored_member_gives_the_scores_of_its_training(tmp_path):
    rng, count = np.random.default_rng(0), 8
    for n in range(count):
        cv2.imwrite(str(tmp_path / f"{n}.png"), film(n, spots=n % 2))
    plan = {
        "path": np.array([f"{n}.png" for n in range(count)]),
        "site": np.full(count, "Shenzhen"),
        "label": np.tile(["normal", "tb"], count // 2),
        "frame": np.tile([0, 0, 300, 300], (count, 1)),
        "box": np.tile(np.float32([0.1, 0.1, 0.9, 0.9]), (count, 1)),
        "lungs": rng.integers(0, 256, (count, 160, 160, 1), np.uint8),
    }
    (shop := Workshop(tmp_path, tmp_path, True)).make_plan(lambda: plan)
    need_large_downloads()
    member = Member(shop, RECIPES["custom"])
    scores = member.train("all", np.ones(count, bool), tmp_path / "checkpoint.npz")
    assert np.ptp(scores) > 1e-3
    np.testing.assert_allclose(member.folded()(np.float32(member.maps[0]))[:, 0], scores, atol=1e-4)


def test_the_papers_schedule_trains_all_three_networks_whole(tmp_path):
    from safetensors.numpy import load_file

    need_large_downloads()
    imagenet = load_file(need_hub(VGG16.fetch))["features.0.weight"].transpose(2, 3, 1, 0)
    films = np.stack([film(seed, spots=seed)[:300:4, :300:4, None] for seed in range(2)])
    as_in_paper(model := TbEnsemble(DRAFT, {}), 75)
    schedule, shop = replace(PAPER, epochs=1, batch_size=1), Workshop(tmp_path, tmp_path, True)
    network = fit_whole(model, films, np.arange(2), np.arange(2), schedule, shop)
    for layer in ("features-0", "custom-features-0"):
        assert 0 < np.abs(network.get_layer(layer).kernel - imagenet).max() < 1e-4
    assert np.any(network.get_layer("head-inception_v3").kernel.numpy())
