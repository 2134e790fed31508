"""`tb-ensemble`, and the paper's table."""

import keras
import numpy as np
from scipy.special import expit

from training.accelerated.jobs import Workshop
from training.accelerated.plan import TEST, Plan, read_arrays
from training.tb import texts
from training.tb.learning import ensemble as learning
from training.tb.learning.films import SENSITIVITY, SITES
from training.tb.left_out import LeftOut
from training.tb.plan import folds
from training.tb.screening import ONE_SEGMENTER, passes_check, paths_of, shared_files, test_films
from zoo.learning.loop import Schedule
from zoo.learning.prepare import prepare
from zoo.metrics.intervals import auc, bootstrap, share
from zoo.store.folder import WEIGHTS
from zoo.store.manifest import Manifest, Measurement
from zoo.tasks.tb.architecture import ENSEMBLE_SIDE, MEMBERS
from zoo.tasks.tb.evaluate import call_figures
from zoo.tasks.tb.fitting.network import predict_logits, train_classifier
from zoo.tasks.tb.model import LABELS, LungSegmenter, Settings, TbEnsemble
from zoo.tasks.tb.screening.calibration import vote
from zoo.vision.checkpoints import INCEPTION_V3, VGG16

PAPER_FOLDS = 10
PAPER = Schedule(
    epochs=150, learning_rate=1e-5, batch_size=8, weight_decay=0, keep_last=True, constant_rate=True
)
DRAFT = Manifest(
    name="tb-ensemble",
    architecture="tb-ensemble",
    summary="TB score for a chest X-ray, by the vote of three networks (Hijazi et al., 2020).",
    labels=list(LABELS),
    settings=Settings(region="masked", contrast="standard", vote="majority").model_dump(),
    data=texts.DATA,
    limits=texts.SCREENING_LIMITS,
    terms=[*texts.TERMS, VGG16.terms, INCEPTION_V3.terms],
)

Logits = dict[str, np.ndarray]  # for each network's name, the members' logits of every row


def fit_whole(
    model: TbEnsemble,
    films: np.ndarray,
    truth: np.ndarray,
    rows: np.ndarray,
    schedule: Schedule,
    shop: Workshop,
) -> keras.Model:
    """The paper's way: three whole networks from ImageNet weights."""
    model.restart()
    train_classifier(
        model.network, films, truth, (rows, rows[:0]), schedule, shop.work / "whole.npz", "light"
    )
    return model.network


def _learn_whole(model: TbEnsemble, shop: Workshop, plan: Plan) -> tuple[Logits, str]:
    model.restart()
    model.store_weights()
    rows, logits = np.flatnonzero(np.isin(plan["site"], SITES)), {}
    prepared, usable = prepare(model, paths_of(shop, rows), shop.work, model.training_graph)
    films, truth = prepared["inputs"], (plan["label"][rows] == "tb").astype(int)
    for name, allowed in reversed(list(learning.trainings(plan, final=True))):  # the shipped one comes last
        network = fit_whole(model, films, truth, np.flatnonzero(allowed[rows] & usable), PAPER, shop)
        logits[name] = np.zeros((len(allowed), len(MEMBERS)))
        logits[name][rows] = predict_logits(network, films, np.arange(len(rows)))
    return (
        logits,
        f"All three were trained whole, for {PAPER.epochs} epochs at a rate of {PAPER.learning_rate}.",
    )


def _learn_updates(model: TbEnsemble, shop: Workshop) -> tuple[Logits, str]:
    run, side = "ensemble-final", learning.side_for(shop)
    shop.learn(learning, run)
    model.files[WEIGHTS] = shop.stored(run)
    model.revise(config=model.manifest.config | {"input_shape": [side, side, 1]})
    note = (
        f"From ImageNet weights, for {learning.RECIPES[run].pace.steps} steps of {learning.FILMS} films. "
        f"What was trained, and what the folder holds, is an update of rank {learning.RANK} for each "
        "kernel, the batch norms, the biases and the heads. The rest is downloaded from the hub on first "
        "use."
    )
    return read_arrays(shop.file(run, ".npz")), note


def _paper_table(plan: Plan, logits: Logits, scored: np.ndarray) -> Measurement:
    rows = np.flatnonzero(plan["fold"] >= 0)
    members = expit([logits[f"fold-{plan['fold'][row]}"][row] for row in rows])
    truth, patients = (plan["label"][rows] == "tb").astype(int), plan["patient"][rows]
    columns = dict(zip(MEMBERS, members.T, strict=True))
    columns |= {f"{kind} vote": expit(vote(members, kind).numpy()) for kind in TbEnsemble.votes}
    figures = []
    for name, column in columns.items():
        scores = np.where(scored[rows], column, 1 - truth)
        figures += call_figures(truth, scores >= 0.5, name, patients)
        figures += bootstrap("AUC", auc, truth, scores, unit="", part=name, groups=patients)
    trained = rows[plan["fold"][rows] > 0]
    for name, column in zip(MEMBERS, logits["fold-0"][trained].T, strict=True):
        right = (column > 0) == (plan["label"][trained] == "tb")
        figures += share(
            "accuracy on the first network's training films", right, name, plan["patient"][trained]
        )
    method = (
        f"Not the shipped weights: {plan['fold'].max() + 1}-fold cross-validation on the NLM's films, where "
        "the paper has ten folds. Sakha's films train in every fold. It is scored as the paper does: "
        "uncalibrated, with every threshold at 0.5. The second fold also served to choose between two "
        f"recipes. {ONE_SEGMENTER}"
    )
    return Measurement(title="Each member, and the vote", method=method, figures=figures)


def train(shop: Workshop, segmenter: LungSegmenter, paper_schedule: bool) -> TbEnsemble:
    """Train the networks, and measure the one to ship."""
    plan = shop.plan | ({"fold": folds(shop.plan, PAPER_FOLDS)} if paper_schedule else {})
    model = TbEnsemble(
        DRAFT, shared_files(shop, segmenter, np.isin(plan["site"], SITES) & (plan["part"] != TEST))
    )
    logits, note = _learn_whole(model, shop, plan) if paper_schedule else _learn_updates(model, shop)
    scored, sensitivity = passes_check(shop, segmenter), 0.5 if shop.quick else SENSITIVITY
    left_out = {
        kind: LeftOut(
            plan,
            {site: vote(expit(logits[site]), kind).numpy() for site in SITES if site in logits},
            scored,
            sensitivity,
        )
        for kind in TbEnsemble.votes
    }
    calibrations = {kind: each.calibration for kind, each in left_out.items()}
    settings = model.settings.model_copy(update={"calibrations": calibrations, "sensitivity": sensitivity})
    model.revise(settings=settings.model_dump(), threshold=calibrations[settings.vote].threshold(sensitivity))
    missing = "".join(f"No network was trained without {site}." for site in SITES if site not in logits)
    model.revise(
        measurements=[
            left_out[settings.vote].measurement(missing),
            _paper_table(plan, logits, scored),
            test_films(model, shop),
        ],
        training=[
            f"InceptionV3, VGG16 and a 15-layer network on the masked lungs at {ENSEMBLE_SIDE} px. The "
            "paper does not describe the last: ours is VGG16 up to its tenth convolution, a global mean "
            "and a dense layer.",
            note,
            texts.THRESHOLD,
            "Reproduce with: python -m training.tb --only tb-ensemble",
        ],
    )
    return model
