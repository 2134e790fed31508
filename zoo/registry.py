"""The models that the zoo knows by name. Importing this does not import TensorFlow."""

import difflib
import inspect
import json
import os
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from zoo.errors import ModelError
from zoo.store.folder import PRETRAINED
from zoo.store.hub import published_folder


class Entry(NamedTuple):
    """A model's parts, by their names in its task's `architecture.py`, `model.py` and `train.py`."""

    task: str
    builder: str
    model: str
    trainer: str
    pipeline_tag: str = "image-classification"  # its job, in the Hugging Face hub's words
    offline: bool = True  # it needs no download


MODELS = {
    "age-fast": Entry("age", "age_fast", "AgeFast", "AgeFastTrainer"),
    "age-ensemble": Entry("age", "age_ensemble", "AgeEnsemble", "AgeEnsembleTrainer", offline=False),
    "tb-fast": Entry("tb", "tb_fast", "TbFast", "TbFastTrainer"),
    "tb-ensemble": Entry("tb", "tb_ensemble", "TbEnsemble", "TbEnsembleTrainer", offline=False),
    "lung-segmenter": Entry(
        "tb", "lung_segmenter", "LungSegmenter", "SegmenterTrainer", "image-segmentation"
    ),
    "face-embed": Entry("face", "face_embed", "FaceEmbed", "EmbedTrainer", "image-feature-extraction"),
    "face-sface": Entry(
        "face", "face_sface", "FaceSFace", "SFaceTrainer", "image-feature-extraction", offline=False
    ),
    "face-hybrid": Entry("face", "face_hybrid", "FaceHybrid", "HybridTrainer"),
    "gait-embed": Entry("gait", "gait_embed", "GaitEmbed", "EmbedTrainer", "other"),
    "gait-ols": Entry("gait", "gait_ols", "GaitOls", "OlsTrainer", "other"),
    "expression-kasm": Entry("expression", "expression_kasm", "ExpressionKasm", "ShapeTrainer", "other"),
}
# Made from a model above by fine-tuning to new labels. The manifest names that model's builder.
CLASSIFIERS = {
    "face-classifier": Entry("age", "", "FaceClassifier", "FaceClassifierTrainer"),
    "film-classifier": Entry("tb", "", "FilmClassifier", "FilmClassifierTrainer"),
}
ARCHITECTURES = MODELS | CLASSIFIERS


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
        return published_folder(model)
    if os.fspath(model) and os.path.isdir(model):
        return Path(model)
    name = os.fspath(model)
    raise ModelError(f"{name!r} is neither a model's name nor a folder. {_suggestion(name)}")


def _part(architecture: str, module: str, field: str) -> Any:
    if architecture not in ARCHITECTURES or not (name := getattr(ARCHITECTURES[architecture], field)):
        raise ModelError(
            f"This version of soma-zoo has no model {architecture!r}. {_suggestion(architecture)}"
        )
    return getattr(import_module(f"zoo.tasks.{ARCHITECTURES[architecture].task}.{module}"), name)


def model_class(architecture: str) -> Any:
    """The subclass of `zoo.model.Model` behind a name."""
    return _part(architecture, "model", "model")


def trainer_class(architecture: str) -> Any:
    """The subclass of `zoo.learning.trainer.Trainer` behind a name."""
    return _part(architecture, "train", "trainer")


def register_layers() -> None:
    """Tell Keras of the zoo's own layers, so that `keras.saving.load_model` opens a saved network.

    Importing `zoo` after `keras` does this.
    """
    for entry in MODELS.values():
        import_module(f"zoo.tasks.{entry.task}.architecture")
    import_module("zoo.tasks.face.published.layer_graph")


def _arguments(name: str, config: dict[str, Any]) -> dict[str, Any]:
    known = inspect.signature(_part(name, "architecture", "builder")).parameters
    if unknown := config.keys() - known.keys():
        raise ModelError(f"{name} has no argument {min(unknown)!r}. Its arguments are: {', '.join(known)}.")
    arguments = {}
    for key, parameter in known.items():
        value = config.get(key, parameter.default)
        try:
            arguments[key] = TypeAdapter(parameter.annotation).validate_python(value)
        except ValidationError as error:
            raise ModelError(f"{name} cannot take {key}={value!r}: {error.errors()[0]['msg']}.") from None
    return arguments


def default_config(name: str) -> dict[str, Any]:
    """A builder's default arguments, as a manifest stores them."""
    return json.loads(json.dumps(_arguments(name, {})))


def build(name: str, /, **config: Any) -> Any:
    """The `keras.Model` that a name's builder makes. It remembers its arguments, for `config_of`."""
    arguments = _arguments(name, config)
    try:
        network = _part(name, "architecture", "builder")(**arguments)
    except ValueError as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise ModelError(f"{name} cannot be built with {config}: {cause}.") from error
    network.zoo_build = json.dumps([name, arguments])
    return network


def config_of(network: Any, name: str) -> dict[str, Any] | None:
    """The arguments that `build` made a network with, if it did so under this name."""
    builder, arguments = json.loads(getattr(network, "zoo_build", "[null, null]"))
    return arguments if builder == name else None
