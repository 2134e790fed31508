"""The models that the zoo knows by name. Importing this does not import TensorFlow."""

import difflib
import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from zoo.errors import ModelError

if TYPE_CHECKING:
    from zoo.model import Model

PRETRAINED = Path(__file__).parent / "pretrained"


class Entry(NamedTuple):
    """Where a model's class is, its kind of job on the Hugging Face hub, and whether it needs no download."""

    target: str
    pipeline_tag: str = "image-classification"
    offline: bool = True


MODELS = {
    "age-fast": Entry("zoo.tasks.age.fast:AgeFast"),
    "age-ensemble": Entry("zoo.tasks.age.ensemble:AgeEnsemble", offline=False),
    "tb-fast": Entry("zoo.tasks.tb.fast:TbFast"),
    "tb-ensemble": Entry("zoo.tasks.tb.ensemble:TbEnsemble", offline=False),
    "lung-segmenter": Entry("zoo.tasks.tb.segmenter:LungSegmenter", "image-segmentation"),
    "face-embed": Entry("zoo.tasks.face.model:FaceEmbed", "image-feature-extraction"),
    "face-hybrid": Entry("zoo.tasks.face.hybrid:FaceHybrid"),
    "gait-embed": Entry("zoo.tasks.gait.embed:GaitEmbed", "other"),
    "gait-ols": Entry("zoo.tasks.gait.ols:GaitOls", "other"),
    "expression-kasm": Entry("zoo.tasks.expression.model:ExpressionKasm", "other"),
}


def offline_models() -> list[str]:
    """The names of the models that need no download."""
    return [name for name, entry in MODELS.items() if entry.offline]


def _suggestion(name: str) -> str:
    nearest = difflib.get_close_matches(name.lower(), MODELS, n=1, cutoff=0.4)
    hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
    return f"{hint}The models are: {', '.join(MODELS)}."


def locate(model: str | os.PathLike[str]) -> Path:
    """The folder of a model. A string that is a model's name means that model, never a folder."""
    if isinstance(model, str) and model in MODELS:
        return PRETRAINED / model
    if isinstance(model, str) and model.startswith("hf://"):
        from zoo.store.hub import published_folder

        return published_folder(model)
    if os.fspath(model) and os.path.isdir(model):
        return Path(model)
    name = os.fspath(model)
    raise ModelError(f"{name!r} is neither a model's name nor a folder. {_suggestion(name)}")


def model_class(architecture: str) -> "type[Model[Any]]":
    """The class behind a name."""
    if architecture not in MODELS:
        raise ModelError(
            f"This version of soma-zoo has no model {architecture!r}. {_suggestion(architecture)}"
        )
    module, _, name = MODELS[architecture].target.partition(":")
    return getattr(import_module(module), name)
