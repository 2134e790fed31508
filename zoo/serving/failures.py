"""Why a request fails, and TensorFlow Serving's codes for that."""

import logging

from grpc import StatusCode

from zoo.errors import BatchError, ServingError

log = logging.getLogger(__name__)


class NotFoundError(ServingError):
    """A request names a model or a version that is not loaded."""


class NoSignatureError(BatchError):
    """A request names a signature that the model lacks."""


class TooLargeError(ServingError):
    """A request is past the limit of size."""


class BusyError(ServingError):
    """The queue is full."""


_CODES = {
    NoSignatureError: (400, StatusCode.FAILED_PRECONDITION),
    BatchError: (400, StatusCode.INVALID_ARGUMENT),
    NotFoundError: (404, StatusCode.NOT_FOUND),
    TooLargeError: (413, StatusCode.RESOURCE_EXHAUSTED),
    BusyError: (503, StatusCode.UNAVAILABLE),
}


def codes(error: Exception) -> tuple[int, StatusCode]:
    """The HTTP code and the gRPC code."""
    known = (pair for kind, pair in _CODES.items() if isinstance(error, kind))
    return next(known, (500, StatusCode.INTERNAL))


def report(error: Exception) -> tuple[int, StatusCode, str]:
    """The HTTP code, the gRPC code and the message for a client."""
    if isinstance(error, tuple(_CODES)):
        return *codes(error), str(error)[:2000].encode(errors="replace").decode()
    # Its message and its traceback may quote the request.
    log.error("A request failed with %s.", type(error).__name__)
    return *codes(error), f"The model failed: {type(error).__name__}"
