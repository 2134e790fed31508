"""The face runs, for any Keras backend."""
