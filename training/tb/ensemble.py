"""`tb-ensemble`, and the paper's table."""

import keras
import numpy as np
from safetensors.numpy import save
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
from zoo.store import weights
from zoo.store.folder import WEIGHTS
from zoo.store.manifest import Manifest, Measurement
from zoo.tasks.tb.architecture import MEMBERS
from zoo.tasks.tb.evaluate import call_figures
from zoo.tasks.tb.fitting.network import predict_logits, train_classifier
from zoo.tasks.tb.model import LABELS, LungSegmenter, Settings, TbEnsemble
from zoo.tasks.tb.screening.calibration import vote
from zoo.vision.checkpoints import INCEPTION_V3, VGG16

SHIFT = 0.5  # of each head's bias: a network is surer of the TB that it trained on than of new TB
PAPER_FOLDS, PAPER_SIDE = 10, 300
PAPER = Schedule(
    epochs=150, learning_rate=1e-5, batch_size=8, weight_decay=0, keep_last=True, constant_rate=True
)
DRAFT = Manifest(
    name="tb-ensemble",
    architecture="tb-ensemble",
    summary="TB score for a chest X-ray, by the vote of three networks (Hijazi et al., 2020).",
    labels=list(LABELS),
    settings=Settings(region="chest", contrast="standard", vote="majority").model_dump(),
    data=texts.DATA,
    limits=texts.SCREENING_LIMITS,
    terms=[*texts.TERMS, VGG16.terms, INCEPTION_V3.terms],
)

Logits = dict[str, np.ndarray]  # for each network's name, the members' logits of every row


def as_in_paper(model: TbEnsemble, side: int) -> None:
    """Give a draft the paper's networks and its view of a film."""
    model.revise(
        config=model.manifest.config | {"form": "paper", "input_shape": [side, side, 1]},
        settings=model.manifest.settings | {"region": "masked"},
    )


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
    as_in_paper(model, 75 if shop.quick else PAPER_SIDE)
    model.restart()
    model.store_weights()
    rows, logits = np.flatnonzero(np.isin(plan["site"], SITES)), {}
    prepared, usable = prepare(model, paths_of(shop, rows), shop.work, model.training_graph)
    films, truth = prepared["inputs"], (plan["label"][rows] == "tb").astype(int)
    for name, allowed in reversed(list(learning.trainings(plan, final=True))):  # the shipped one comes last
        network = fit_whole(model, films, truth, np.flatnonzero(allowed[rows] & usable), PAPER, shop)
        logits[name] = np.zeros((len(allowed), len(MEMBERS)))
        logits[name][rows] = predict_logits(network, films, np.arange(len(rows)))
    return logits, (
        f"InceptionV3, VGG16 and VGG16 up to its tenth convolution, on the masked lungs at {PAPER_SIDE} px. "
        f"All three were trained whole, for {PAPER.epochs} epochs at a rate of {PAPER.learning_rate}."
    )


def _learn_updates(model: TbEnsemble, shop: Workshop) -> tuple[Logits, str]:
    side = learning.side_for(shop)
    shop.learn(learning, *MEMBERS)
    tensors = {name: value for member in MEMBERS for name, value in weights.read(shop.stored(member)).items()}
    tensors |= {
        name: tensors[name] + np.float32(SHIFT) for name in (f"head-{member}/bias" for member in MEMBERS)
    }
    model.files[WEIGHTS] = save(tensors)
    model.revise(config=model.manifest.config | {"input_shape": [side, side, 1]})
    steps = [learning.RECIPES[member].pace.steps for member in MEMBERS]
    note = (
        f"InceptionV3, VGG16 and a 15-layer network, at {side} px, on the lungs with a rim of 4% of the "
        "film. The paper does not describe the last: ours is ResNet-18's first 13 convolutions, a pooling "
        "and a dense layer. Each head reads its network's middle and last maps, the upper, middle and lower "
        "lung apart. They were trained from ImageNet weights, from Mixed_6a, the fourth stage and the "
        f"second stage on, for {steps[0]}, {steps[1]} and {steps[2]} steps of {learning.FILMS} films. The "
        f"folder holds an update of rank {learning.RANK} for each kernel there, the batch norms, the biases "
        "and the heads. The rest is downloaded from the hub on first use. Each head's bias was then raised "
        f"by {SHIFT}, which evened sensitivity and specificity on the first two folds."
    )
    scores = [read_arrays(learning.scores_file(shop, member)) for member in MEMBERS]
    return {name: np.stack([each[name] for each in scores], 1) + SHIFT for name in scores[0]}, note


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
    later = ~np.isin(plan["fold"][rows], learning.TRIAL_FOLDS)
    calls = np.where(scored[rows], columns["majority vote"] >= 0.5, 1 - truth)
    figures += call_figures(
        truth[later], calls[later], "majority vote, without the first two folds", patients[later]
    )
    trained = rows[plan["fold"][rows] > 0]
    for name, column in zip(MEMBERS, logits["fold-0"][trained].T, strict=True):
        right = (column > 0) == (plan["label"][trained] == "tb")
        figures += share(
            "accuracy on the first network's training films", right, name, plan["patient"][trained]
        )
    method = (
        f"Not the shipped weights: {plan['fold'].max() + 1}-fold cross-validation on the NLM's films, where "
        "the paper has ten folds. Sakha's films train in every fold. It is scored as the paper does: "
        "uncalibrated, with every threshold at 0.5. The first two folds also served to choose the "
        f"view, the heads and the recipe. {ONE_SEGMENTER}"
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
            {site: vote(expit(logits[site]), kind).numpy() for site in SITES},
            scored,
            sensitivity,
        )
        for kind in TbEnsemble.votes
    }
    calibrations = {kind: each.calibration for kind, each in left_out.items()}
    settings = model.settings.model_copy(update={"calibrations": calibrations, "sensitivity": sensitivity})
    model.revise(settings=settings.model_dump(), threshold=calibrations[settings.vote].threshold(sensitivity))
    model.revise(
        measurements=[
            left_out[settings.vote].measurement("The choice of view and heads also drew on these films."),
            _paper_table(plan, logits, scored),
            test_films(model, shop),
        ],
        training=[
            note,
            texts.THRESHOLD,
            "Reproduce with: python -m training.tb --only tb-ensemble",
        ],
    )
    return model
