"""Scripts that train the shipped weights and reproduce the papers. Not installed."""

import zoo  # noqa: F401  # Imported after Keras, it would register all its layers, and some need TensorFlow.
