"""Errors that a user can put right. The command prints these without a traceback."""


class ZooError(Exception):
    """Base of every error that the zoo raises on purpose."""


class InputError(ZooError):
    """One input cannot be read or judged."""


class DataError(ZooError):
    """A labelled data set cannot be used."""


class ModelError(ZooError):
    """A model name, folder or setting cannot be used."""


class ServingError(ZooError):
    """An export, a repository or a server failed."""


class BatchError(ZooError):
    """A graph or a server failed a whole batch because of what was in it."""
