"""`tb-fast`."""

import numpy as np

import zoo
from training.accelerated.jobs import Workshop, recipe_of
from training.accelerated.plan import TEST, read_arrays
from training.tb import heads, texts
from training.tb.learning import fast as learning
from training.tb.learning.fast import ALL_SITES, OTHER_SITES, PNEUMONIA_SITES
from training.tb.learning.films import SENSITIVITY, SITES
from training.tb.left_out import LeftOut
from training.tb.screening import passes_check, paths_of, shared_files, test_films
from training.tb.steadiness import steadiness
from zoo.metrics.evaluation import answers
from zoo.metrics.intervals import auc, bootstrap, share
from zoo.store import weights
from zoo.store.manifest import Manifest, Measurement
from zoo.tasks.tb.architecture import abnormal_head
from zoo.tasks.tb.model import ABNORMAL, LABELS, LungSegmenter, Settings, TbFast
from zoo.vision.dinov2 import DINOV2_SMALL

MOST_LOST = 0.005, 0.01  # of the mean AUC and the mean specificity, for fewer pneumonias called TB
STEADY_FILMS = 60
_NAMES = {"tb": "TB", "normal": "normal", "other": "pneumonia"}


def _choose_weight(
    shop: Workshop, features: dict[str, np.ndarray], scored: np.ndarray
) -> tuple[float, LeftOut, str]:
    """The weight of the other sources in the last layer, its left-out scores, and what each weight gave."""
    plan, trials, said = shop.plan, {}, []
    pneumonia = (plan["label"] == "other") & (plan["part"] != TEST)
    for weight in heads.OTHER_WEIGHTS:
        logits = {site: heads.tb_head(plan, features[site], site, weight)(features[site]) for site in SITES}
        trials[weight] = trial = LeftOut(plan, logits, scored, 0.5 if shop.quick else SENSITIVITY)
        called = np.mean([trial.calls(site)[pneumonia] for site in SITES])
        said.append("{:g}: {:.3f}, {:.0%} and {:.0%}".format(weight, *trial.merits(), called))
    merits = {weight: np.array(trial.merits()) for weight, trial in trials.items()}
    best = max(weight for weight in merits if (merits[weight] >= merits[0.0] - MOST_LOST).all())
    note = (
        "The last layer was then fitted anew, by logistic regression. The more the other sources weigh in "
        "it, the fewer pneumonias it calls TB, and the worse it does at a left-out site. By that weight, "
        f"the mean AUC, the mean specificity and the pneumonias called TB were: {'; '.join(said)}. The "
        f"weight is {best:g}."
    )
    return best, trials[best], note


def _other_sources(model: TbFast, shop: Workshop) -> Measurement:
    plan = shop.plan
    rows = np.flatnonzero(np.isin(plan["site"], OTHER_SITES) & (plan["part"] == TEST))
    results = answers(model, paths_of(shop, rows))
    rows = rows[[result is not None for result in results]]
    called, abnormal = (
        np.array([read(r) for r in results if r])
        for read in (lambda r: r.label == "tb", lambda r: r.abnormal_probability)
    )
    sites, labels, patients = (plan[name][rows] for name in ("site", "label", "patient"))
    parts = {
        f"{site}, {name}": (sites == site) & (labels == label)
        for site in OTHER_SITES
        for label, name in _NAMES.items()
    }
    figures = []
    for title, part in {"all pneumonias": labels == "other", **parts}.items():
        figures += share("called tb", called[part], title, patients[part])
        figures += share("abnormal_probability over 0.5", abnormal[part] > 0.5, title, patients[part])
    for site in PNEUMONIA_SITES:
        part, title = sites == site, f"{site}, pneumonia against normal"
        figures += bootstrap(
            "AUC of abnormal_probability",
            auc,
            labels[part] == "other",
            abnormal[part],
            unit="",
            part=title,
            groups=patients[part],
        )
    method = (
        f"The shipped weights, on test patients; {results.count(None)} refused films are left out. Other "
        "patients of these sources were trained on, and a source nearly gives away its label, so a new "
        "hospital will do worse."
    )
    return Measurement(title="Other sources and other diseases", method=method, figures=figures)


def train(shop: Workshop, segmenter: LungSegmenter) -> TbFast:
    """Train the networks, fit their last layers, and measure the one to ship."""
    run = "final/blocks=1/side=56/soup=1" if shop.quick else "final"
    shop.learn(learning, run)
    plan, recipe, stored = shop.plan, recipe_of(run, learning.RECIPES), read_arrays(shop.file(run, ".npz"))
    features = {site: stored[f"features-{site}"].astype(np.float32) for site in (*SITES, ALL_SITES)}
    weight, left_out, note = _choose_weight(shop, features, passes_check(shop, segmenter))

    network = shop.restore(
        run, zoo.build("tb-fast", blocks=recipe.blocks, input_shape=(recipe.side, recipe.side, 1))
    )
    network.get_layer("head").set_weights(heads.tb_head(plan, features[ALL_SITES], ALL_SITES, weight).weights)
    abnormal = abnormal_head(features[ALL_SITES].shape[1])
    abnormal.set_weights(heads.abnormal_head(plan, features[ALL_SITES], ALL_SITES).weights)
    settings = Settings(
        region="lungs",
        contrast="standard",
        sensitivity=left_out.sensitivity,
        calibrations={"soft": left_out.calibration},
    )
    draft = Manifest(
        name="tb-fast",
        architecture="tb-fast",
        summary="TB score for a chest X-ray, from one small network.",
        labels=list(LABELS),
        settings=settings.model_dump(),
        data=texts.DATA,
        limits=texts.SCREENING_LIMITS,
        terms=[*texts.TERMS, DINOV2_SMALL.terms],
    )
    model = TbFast(
        draft, shared_files(shop, segmenter, (plan["label"] != "refuse") & (plan["part"] != TEST)), network
    )
    model.files[ABNORMAL] = weights.pack(abnormal)
    model.revise(threshold=left_out.calibration.threshold(left_out.sensitivity))
    nlm = np.flatnonzero((plan["fold"] >= 0) & (plan["part"] == TEST))
    model.revise(
        measurements=[
            left_out.measurement("The scores are in bfloat16, and the recipe was chosen on them too."),
            left_out.local_calibration(),
            test_films(model, shop),
            _other_sources(model, shop),
            steadiness(model, paths_of(shop, np.random.default_rng(0).permutation(nlm)[:STEADY_FILMS])),
        ],
        training=[
            f"DINOv2-small's first {recipe.blocks} blocks, on the masked lungs at {recipe.side} px. Each of "
            f"{recipe.pace.steps} steps shows {learning.FILMS} films twice, with other tones and sharpness, "
            f"and asks for the same score. {recipe.others} of them come from the other sources, whose TB "
            f"and normal labels weigh {recipe.pooled:g}. The weights are the mean of {recipe.soup} runs.",
            note,
            "`abnormal_probability` is a second logistic regression, on the three sites, nih and kermany.",
            texts.THRESHOLD,
            "Reproduce with: python -m training.tb --only tb-fast",
        ],
    )
    return model
