"""The chest-film runs, for any Keras backend."""
