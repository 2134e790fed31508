"""Training in bfloat16 on the CPUs that have instructions for it, where a step takes 50% to 75% as long."""

from collections.abc import Iterator
from contextlib import contextmanager

import tensorflow as tf

from zoo.learning.speed import has_fast_bfloat16

_OPTION = "auto_mixed_precision_onednn_bfloat16"


@contextmanager
def mixed_precision() -> Iterator[None]:
    """Graphs that first run in here convolve in bfloat16, if the CPU can. Weights stay float32."""
    tf.config.optimizer.set_experimental_options({_OPTION: has_fast_bfloat16()})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({_OPTION: False})
