"""`age-ensemble`, and the paper's table."""

from argparse import Namespace

import keras
import numpy as np

from training.accelerated.plan import TRAINING
from training.age import paper
from training.age.finish import Samples, finish, shared_files
from training.age.learning import ensemble as learning
from training.age.study import Judged, Study
from training.age.texts import DRAFT
from zoo.metrics.intervals import share
from zoo.store.folder import WEIGHTS
from zoo.store.manifest import Figure, Measurement
from zoo.tasks.age.architecture import ENSEMBLE_SIDE, MEMBERS
from zoo.tasks.age.labels.groups import MEMBERSHIP, group_index
from zoo.tasks.age.model import AgeEnsemble
from zoo.tasks.age.train import backbone_terms

SAMPLES = Samples(600, 800, 100, ("face size: 32 px",), 150)
TRAINING_SAMPLE = 300


def _learn(model: AgeEnsemble, study: Study) -> tuple[dict[str, keras.Model], str]:
    shop, side = study.shop, learning.side_for(study.shop)
    shop.learn(learning, "ensemble")
    model.files[WEIGHTS] = shop.stored("ensemble")
    model.revise(config=model.manifest.config | {"input_shape": [side, side, 3]})
    model.store_weights()
    note = (
        f"VGG-16 and ResNet-50 from ImageNet weights, at {ENSEMBLE_SIDE} px. Each learnt a distribution "
        f"over years on {learning.RECIPES['ensemble'].pace.steps * learning.FACES:,} spoilt faces of "
        "UTKFace and FairFace. What was trained, and what the folder holds, is an update of rank "
        f"{learning.RANK} for each kernel, the batch norms and the biases. The rest is downloaded from the "
        "hub on first use."
    )
    return {
        member: shop.restore(f"ensemble/{member}", learning.regression(member)) for member in MEMBERS
    }, note


def _accuracies(faces: Judged, regressions: dict[str, keras.Model], part: str) -> list[Figure]:
    assert faces.features is not None
    years = {m: np.exp(head(np.array(faces.features[:, MEMBERS[m]]))) for m, head in regressions.items()}
    return [
        figure
        for name, each in (years | {"both": faces.years}).items()
        for figure in share(
            "accuracy",
            faces.found & ((each @ MEMBERSHIP).argmax(axis=1) == group_index(faces.spans[:, 0])),
            f"{name}, {part}",
        )
    ]


def make(study: Study, arguments: Namespace) -> AgeEnsemble:
    """Train and measure the model."""
    summary = "Age and age group of each face, from VGG-16 and ResNet-50 (Abdullah et al., 2021)."
    draft = DRAFT.model_copy(
        update={"name": "age-ensemble", "architecture": "age-ensemble", "summary": summary}
    )
    model = AgeEnsemble(draft, shared_files(study))
    as_in_paper = arguments.paper_schedule or arguments.vgg_face or arguments.vggface2 or arguments.side
    regressions, note = paper.train(model, study, arguments) if as_in_paper else _learn(model, study)
    last = "A logistic regression on their next-to-last layers gives the group, and a linear one the age."
    test = finish(model, study, SAMPLES, [note, last])
    trained = study.judge(model, study.examples("utkface", TRAINING, TRAINING_SAMPLE))
    method = (
        "A logistic regression on one network's features, or on both, on UTKFace. The paper's "
        "88.0% is not comparable: it starts from face-trained weights, its labels and its subset of VGGFace2 "
        "are not public, and with about 360 photos a person its split by image puts the same people on both "
        "sides."
    )
    figures = _accuracies(test, regressions, "test") + _accuracies(trained, regressions, "training")
    table = Measurement(title="Each network, and both", method=method, figures=figures)
    model.revise(
        measurements=[*model.manifest.measurements, table], terms=[*DRAFT.terms, *backbone_terms(model)]
    )
    return model
