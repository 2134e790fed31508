"""TensorFlow ops that know no task."""
