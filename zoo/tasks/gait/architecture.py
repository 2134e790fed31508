"""The gait networks: one vector for a walk in, its template out.

Paper: R. Sahak, N. Md Tahir, A. I. M. Yassin and F. H. Kamaruzaman, "Human gait recognition using orthogonal
least square as feature selection", IJEECS 17(3), 2020, doi:10.11591/ijeecs.v17.i3.pp1355-1361.
"""

from typing import Annotated

import keras
import numpy as np
from keras import layers
from pydantic import Field

from zoo.ops.networks import Count
from zoo.tasks.gait.skeletons.features import BODY_FEATURES, PHASES
from zoo.tasks.gait.skeletons.joints import POINTS


def gait_embed(
    embedding_size: Count = 64, num_features: Count = BODY_FEATURES, unit_length: bool = False
) -> keras.Model:
    """A linear projection of a walk's features.

    Args:
        embedding_size: The length of the template.
        num_features: The length of the input; by default, that of `features.body_features`.
        unit_length: Whether to scale the output to length 1, for a model that scores by cosines.

    Returns:
        A model from (n, num_features) to (n, embedding_size).

    Example:
        >>> zoo.build("gait-embed", embedding_size=32)
    """
    features = keras.Input((num_features,), name="features")
    embedding = layers.Dense(embedding_size, name="head")(features)
    if unit_length:
        embedding = layers.UnitNormalization()(embedding)
    return keras.Model(features, embedding, name="gait_embed")


def gait_ols(
    points: Count | Annotated[tuple[int | str, ...], Field(min_length=1)] = 60,
) -> keras.Model:
    """The paper's selected joint points, each standardised. An SVM that `enroll` fits names the person.

    Args:
        points: The points to keep, by their names or places in `skeletons.joints.POINTS`, such as
            "head y". A number keeps that many of the first.

    Returns:
        A model from a gait cycle, (n, 60 points x 26 frames), to (n, kept points x 26).

    Example:
        >>> zoo.build("gait-ols", points=["head y", "left knee z"])
    """
    chosen = range(points) if isinstance(points, int) else points
    kept = [POINTS.index(point) if point in POINTS else point for point in chosen]
    if unknown := [point for point in kept if point not in range(len(POINTS))]:
        raise ValueError(
            f"a point is a number below {len(POINTS)} or a name such as 'head y'; got {unknown[0]!r}"
        )
    cycle = keras.Input((len(POINTS) * PHASES,), name="cycle")
    scaled = layers.BatchNormalization(center=False, scale=False, epsilon=1e-8, name="head")(cycle)
    columns = (np.array(kept, int)[:, None] * PHASES + np.arange(PHASES)).ravel()
    return keras.Model(cycle, keras.ops.take(scaled, columns, axis=1), name="gait_ols")
