"""Run a served model, on TensorFlow Serving or on the embedded server."""

from zoo.errors import ServingError
from zoo.inference.batching import Runner, Tensors
from zoo.serving.protos import model_spec
from zoo.serving.remote import remote


def connect(server: str, name: str, architecture: str, signature: str) -> Runner:
    """A runner for the model served as `name`, which must have this architecture.

    As in a URL, the name may go on with /labels/LABEL or /versions/NUMBER.
    """
    client = remote(server)
    model_spec(name)  # a malformed name is refused before any input is read

    def run(feeds: Tensors) -> Tensors:
        outputs = client.predict(name, signature, feeds)
        if architecture.encode() not in outputs.get("model_architecture", ()):
            raise ServingError(f"What {client.shown} serves as {name!r} is not an export of {architecture}.")
        return outputs

    return run
