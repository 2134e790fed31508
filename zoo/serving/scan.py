"""Check a SavedModel for what TensorFlow Serving cannot run or carry, and for weights stored twice."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef
from tensorflow.python.saved_model.loader_impl import parse_saved_model

SHAPE_CHECK = "require_shape"  # in the names of the ops that check a signature's inputs
_FORBIDDEN = re.compile(
    r"PyFunc|Xla|>|^IO"
)  # ">" marks the ops of add-ons, as in tensorflow-io's IO>DecodeTiff
_NOT_IN_JSON = (tf.float16, tf.bfloat16, tf.uint16)
_WEIGHT_BYTES = 2**15  # smaller tensors can be equal by nature, as two biases that always had one gradient


def _read(folder: Path) -> MetaGraphDef:
    return parse_saved_model(str(folder)).meta_graphs[0]


def _minor(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]+", version)[:2]]


def _nodes(meta: MetaGraphDef) -> list[tf.compat.v1.NodeDef]:
    return [*meta.graph_def.node, *(node for f in meta.graph_def.library.function for node in f.node_def)]


def unrunnable(folder: Path) -> Iterator[str]:
    """What TensorFlow Serving lacks to run a version."""
    meta = _read(folder)
    nodes = _nodes(meta)
    yield from (f"it has the op {op}" for op in sorted({node.op for node in nodes}) if _FORBIDDEN.search(op))
    parts = (*nodes, *meta.graph_def.library.function)
    if any("_XlaMustCompile" in part.attr and part.attr["_XlaMustCompile"].b for part in parts):
        yield "it has a function that needs XLA"
    if _minor(written := meta.meta_info_def.tensorflow_version) > _minor(tf.__version__):
        yield f"TensorFlow {written} wrote it, and the server has {tf.__version__}"


def checks_shapes(folder: Path) -> bool:
    """Whether a version's graph refuses inputs whose shapes are not its signature's."""
    return any(SHAPE_CHECK in node.name for node in _nodes(_read(folder)))


def faults(folder: Path) -> Iterator[str]:
    """What in a version folder TensorFlow Serving cannot run, carry as JSON, or batch."""
    yield from unrunnable(folder)
    meta = _read(folder)
    for name, signature in meta.signature_def.items():
        for key, info in (
            () if name.startswith("__") else (*signature.inputs.items(), *signature.outputs.items())
        ):
            shape = info.tensor_shape
            if info.WhichOneof("encoding") != "name" or info.dtype in _NOT_IN_JSON:
                yield f"JSON cannot carry {key!r}"
            elif not shape.dim or shape.dim[0].size != -1:
                yield f"the first axis of {key!r} is not the batch"


def repeated_bytes(folder: Path) -> int:
    """How much of a version's variables and constants repeats another."""
    checkpoint = tf.train.load_checkpoint(str(folder / "variables" / "variables"))
    names = [name for name, kind in checkpoint.get_variable_to_dtype_map().items() if kind != tf.string]
    constants = [
        node.attr["value"].tensor.tensor_content for node in _nodes(_read(folder)) if node.op == "Const"
    ]
    counts = Counter(
        (len(content), hashlib.sha256(content).digest())
        for contents in (constants, (checkpoint.get_tensor(name).tobytes() for name in names))
        for content in contents
    )
    return sum(size * (count - 1) for (size, _), count in counts.items() if size >= _WEIGHT_BYTES)
