"""`age-fast`."""

import zoo
from training.accelerated.plan import TRAINING
from training.age import measure
from training.age.finish import Samples, finish, shared_files
from training.age.learning import student, teacher
from training.age.learning.faces import SOURCES
from training.age.study import Study, evenly
from training.age.texts import DRAFT
from zoo.tasks.age.architecture import SIDE
from zoo.tasks.age.model import AgeFast
from zoo.vision.dinov2 import DINOV2_SMALL

SAMPLES = Samples(None, None, 600, tuple(measure.POOR_CAMERAS), 800)
LFW_PHOTOS = 1000


def make(study: Study) -> AgeFast:
    """Train and measure the model."""
    shop, recipe = study.shop, student.RECIPES["student"]
    shop.learn(teacher, recipe.teachers)
    shop.learn(student, "student")
    model = AgeFast(DRAFT, shared_files(study), shop.restore("student", zoo.build("age-fast")))
    model.revise(settings={"one_view": True}, terms=[*DRAFT.terms, DINOV2_SMALL.terms])
    labelled = sum(shop.plan["usable"][study.rows(source, TRAINING)].sum() for source in SOURCES)
    training = [
        f"A teacher, DINOv2-small at {teacher.SIDE} px, learnt a distribution over years from {labelled:,} "
        "labelled faces, with rare ages drawn more often.",
        f"The shipped network, ResNet-18 without its last block at {SIDE} px, learnt to answer as the "
        f"teacher does, on {recipe.pace.steps * student.FACES:,} faces that were spoilt by blur, grey, poor "
        "light and occlusion, and blended with each other.",
    ]
    finish(model, study, SAMPLES, training)
    photos = evenly(study.paths("lfw", TRAINING), LFW_PHOTOS)
    model.revise(measurements=[*model.manifest.measurements, measure.framing(model, photos)])
    return model
