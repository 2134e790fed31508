"""The age runs, for any Keras backend."""
