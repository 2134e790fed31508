"""The shape model as a Keras model: from a flat, aligned shape to its expression's displacement.

Paper: M. Peter, J.-L. Minoi and S. Ab Rahman, "Neutral expression synthesis using kernel active shape model",
IJEECS 20(1), 2020, doi:10.11591/ijeecs.v20.i1.pp150-157.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import keras
import numpy as np
import tensorflow as tf
from pydantic import BaseModel, Field

from zoo import registry
from zoo.ops.kernels import Kernel
from zoo.ops.networks import Count

NEUTRAL, OTHER = "neutral", "other"
HEAD_STEP, HEAD_RANK = 10, 40  # every tenth point of the face moves the rest of a head, by this many motions


class Layout(BaseModel):
    """Landmarks that are also taken in 2D."""

    vertices: list[int]
    noise: list[float]  # of each landmark's coordinates, in sizes
    least_expression: float = 0.0  # these two are as in `Settings`
    least_likeness: float = -1.0


class Settings(BaseModel):
    """An expression model's `settings`. Lengths are in sizes: a shape's root mean square radius."""

    points: int = 6706
    dimensions: int = 3
    landmarks: list[int] = []  # a sparse form that it also takes
    layouts: list[Layout] = []  # each with a count of its own
    full_points: int = 0  # of a larger mesh that starts with the model's points
    kernel: Kernel = Kernel(kind="rbf")
    paper_kernel: Kernel = Kernel(kind="rbf")
    noise: float = 0.01  # of a coordinate, around the shapes that the axes span
    farthest: float = 0.3  # from the mean, of a shape in correspondence
    least_expression: float = 0.0  # a shorter displacement is a neutral face's
    least_likeness: float = -1.0  # the cosine with a named expression, under which it is "other"
    doubt: float = 0.0  # a displacement under this many times a shape's strangeness is a neutral face's too
    usual_strangeness: float = 0.0  # which is not counted
    usual_threshold: float = 0.0


def part_shapes(width: int, axes: int, kept: int, components: int, labels: int) -> dict[str, tuple[int, ...]]:
    """The arrays for this many coordinates, linear axes, training points, components and labels."""
    return {
        "mean": (width,),
        "steadiness": (width,),  # the weights of the alignment: high where expressions move little
        "axes": (width, axes),
        "spread": (axes,),  # the training shapes' deviation along each axis
        "whitening": (axes,),
        "points": (kept, axes),
        "duals": (kept, components),
        "offset": (components,),
        "eigenvalues": (components,),
        "pre_image": (components, axes),
        "shift": (axes,),
        "metric": (axes, axes),  # discounts the errors that neutralising makes
        "expressions": (labels, axes),  # each label's mean displacement
        "paper_duals": (kept, labels),  # each label's own first kernel component
        "paper_offset": (labels,),
        "paper_modes": (labels, axes),
    }


@keras.saving.register_keras_serializable("zoo")
class ShapeModel(keras.layers.Layer):
    """A linear reduction, kernel PCA, and a pre-image that gives the displacement in place of the shape."""

    def __init__(
        self, kernel: Kernel | dict[str, Any], shapes: Mapping[str, tuple[int, ...]], **options: Any
    ) -> None:
        super().__init__(**options)
        self.kernel_function = Kernel.model_validate(kernel)
        self.parts = {
            name: self.add_weight(
                shape=tuple(shape), initializer="zeros", trainable=name in ("pre_image", "shift"), name=name
            )
            for name, shape in shapes.items()
        }

    def get_config(self) -> dict[str, Any]:
        shapes = {name: list(part.shape) for name, part in self.parts.items()}
        return super().get_config() | {"kernel": self.kernel_function.model_dump(), "shapes": shapes}

    def __getitem__(self, name: str) -> tf.Variable:
        return self.parts[name].value

    def __contains__(self, name: str) -> bool:
        return name in self.parts

    def reduce(self, shapes: tf.Tensor) -> tf.Tensor:
        """Flat, aligned shapes' coordinates along the axes."""
        return (shapes - self["mean"]) @ self["axes"]

    def expand(self, reduced: tf.Tensor) -> tf.Tensor:
        """The flat offsets that these coordinates stand for."""
        return tf.matmul(reduced, self["axes"], transpose_b=True)

    def components(self, reduced: tf.Tensor) -> tf.Tensor:
        """The kernel principal components."""
        gram = self.kernel_function(reduced * self["whitening"], self["points"] * self["whitening"])
        return gram @ self["duals"] + self["offset"]

    def displacement(self, reduced: tf.Tensor) -> tf.Tensor:
        """How far the expression has moved each shape, along the axes."""
        return self.components(reduced) @ self["pre_image"] + self["shift"]

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape

    def call(self, shapes: tf.Tensor) -> tf.Tensor:
        return self.expand(self.displacement(self.reduce(shapes)))


def expression_kasm(
    kernel: Literal["gaussian", "linear"] = "gaussian",
    components: Count = 256,
    gamma: Annotated[float, Field(gt=0)] = 1 / 32,
    points: Annotated[int, Field(ge=1, le=1_000_000)] = 6706,
    dimensions: Literal[2, 3] = 3,
    axes: Count = 176,
    samples: Count = 2400,
    expressions: Count = 8,
    steady: bool = True,
    head_points: Annotated[int, Field(ge=0, le=1_000_000)] = 0,
    layouts: Annotated[int, Field(ge=0, le=16)] = 0,
    layout_points: Count = 68,
) -> keras.Model:
    """The kernel active shape model. Its arrays are zeros: `finetune` fits them in closed form.

    Args:
        kernel: "gaussian", or "linear" for the linear shape model.
        components: The kernel principal components that are kept.
        gamma: Of the Gaussian kernel, exp(-gamma |a - b| ** 2).
        points: The corresponding points of a shape.
        dimensions: The coordinates of a point.
        axes: The linear principal axes that shapes are first reduced to.
        samples: The training shapes that the kernel compares with.
        expressions: The labels, the neutral one included.
        steady: Whether it learns how an expression moves the alignment, so that the skull can stay still.
        head_points: The points of a whole head beyond the face's, such as teeth, that it learns to carry.
        layouts: How many layouts of landmarks it recognises in 2D.
        layout_points: The points of the longest of those.

    Returns:
        A model from flat, aligned shapes (n, points x dimensions) to their displacement from the neutral.

    Example:
        >>> zoo.build("expression-kasm", kernel="linear", components=20, points=68, dimensions=2)
    """
    shapes = part_shapes(points * dimensions, axes, samples, components, expressions)
    if steady:
        shapes |= {"drift": (axes, (dimensions + 1) * dimensions), "neighbours": (points,)}
    if head_points:
        sources = len(range(0, points, HEAD_STEP))
        shapes |= {"head_motions": (HEAD_RANK, sources), "head_weights": (head_points, HEAD_RANK)}
    if layouts:
        shapes["layout_metrics"] = (layouts, 2 * layout_points, axes)
    function = Kernel(kind="rbf", gamma=gamma) if kernel == "gaussian" else Kernel()
    flat = keras.Input(shapes["mean"], name="shape")
    return keras.Model(flat, ShapeModel(function, shapes, name="model")(flat), name="expression_kasm")


def filled_network(settings: Settings, parts: Mapping[str, Any]) -> keras.Model:
    """The network that holds these arrays. It lacks the optional ones that they lack."""
    layouts, coordinates, _ = np.shape(parts["layout_metrics"]) if "layout_metrics" in parts else (0, 136, 0)
    (samples, axes), (components, _) = np.shape(parts["points"]), np.shape(parts["pre_image"])
    network = registry.build(
        "expression-kasm",
        kernel="linear" if settings.kernel.kind == "linear" else "gaussian",
        components=components,
        gamma=settings.kernel.gamma,
        points=settings.points,
        dimensions=settings.dimensions,
        axes=axes,
        samples=samples,
        expressions=np.shape(parts["expressions"])[0],
        steady="drift" in parts,
        head_points=len(parts.get("head_weights", ())),
        layouts=layouts,
        layout_points=coordinates // 2,
    )
    for name, weight in network.get_layer("model").parts.items():
        weight.assign(np.asarray(parts[name], np.float32))
    return network
