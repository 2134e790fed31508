"""Tensors as TensorFlow Serving's REST API spells them."""

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np
import pydantic_core

from zoo.errors import BatchError
from zoo.inference.batching import Tensors
from zoo.inference.signature import require_inputs


def loads(content: bytes | bytearray) -> Any:
    """A body's JSON, in which NaN and Infinity count as numbers. Python's own parser is slow at floats."""
    return pydantic_core.from_json(content, allow_inf_nan=True)


def dumps(body: Any) -> bytes:
    """A body as JSON, with NaN, Infinity and the space after a colon as TensorFlow Serving writes them."""
    return pydantic_core.to_json(body, indent=0, inf_nan_mode="constants")


def _is_b64(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"b64"}


def _string(value: Any) -> Any:
    if isinstance(value, list):
        return [_string(item) for item in value]
    if _is_b64(value) and isinstance(value["b64"], str):
        text = "".join(value["b64"].split())  # TensorFlow Serving takes line breaks, and missing padding
        return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    if isinstance(value, str):
        return value.encode()
    raise ValueError('a string or {"b64": "..."} is needed')


def _has_flag(value: Any, array: np.ndarray) -> bool:
    """Whether a 0 or a 1 in `array` was `false` or `true` in `value`: among numbers, NumPy takes them."""
    suspects = (array == 0) | (array == 1)
    return bool(suspects.any()) and bool in set(map(type, np.array(value, object)[suspects]))


def to_array(name: str, value: Any, dtype: np.dtype) -> np.ndarray:
    """Nested JSON lists as an array of `dtype`; `object` stands for byte strings."""
    try:
        if dtype.kind == "O":
            array = np.array(_string(value), object)
            if not all(isinstance(item, bytes) for item in array.flat):
                raise ValueError("its lists differ in length")
            return array
        array = np.array(value)
        if array.size and array.dtype.kind not in {"f": "iuf", "b": "b"}.get(dtype.kind, "iu"):
            raise ValueError(f"it is not of type {dtype}")
        if dtype.kind != "b" and _has_flag(value, array):
            raise ValueError(f"true and false are not of type {dtype}")
        if dtype.kind in "iu" and not np.array_equal(array.astype(dtype), array):
            raise ValueError(f"a number is outside the range of {dtype}")
        with np.errstate(over="ignore"):
            return array.astype(dtype)
    except (ValueError, RecursionError) as error:
        raise BatchError(f"{name} cannot be read: {error}") from error


def to_json(name: str, array: np.ndarray, binary: bool = False) -> Any:
    """An array as nested lists. Strings go as base64 if `binary`, or if the tensor is named `*_bytes`."""

    def spell(value: Any) -> Any:
        if isinstance(value, list):
            return [spell(item) for item in value]
        return (
            {"b64": base64.b64encode(value).decode()}
            if binary or name.endswith("_bytes")
            else value.decode(errors="replace")
        )

    return spell(array.tolist()) if array.dtype.kind == "O" else array.tolist()


def parse_inputs(body: dict[str, Any], dtypes: Mapping[str, np.dtype]) -> Tensors:
    """The tensors of a request in row form (`instances`) or column form (`inputs`)."""
    if not dtypes:
        raise BatchError("Failed to get input map for signature")
    if ("instances" in body) == ("inputs" in body):
        raise BatchError("The body needs exactly one of 'instances' and 'inputs'")

    def by_name(value: Any) -> dict[str, Any]:
        if not isinstance(value, dict) or _is_b64(value):
            if len(dtypes) > 1:
                raise BatchError(f"Each of the inputs {sorted(dtypes)} needs its name")
            value = {next(iter(dtypes)): value}
        require_inputs(value, dtypes)
        return value

    if "inputs" in body:
        columns = body["inputs"]
        if not (isinstance(columns, dict) and columns.keys() >= dtypes.keys()):  # others are ignored
            columns = by_name(columns)
    elif isinstance(body["instances"], list) and body["instances"]:
        if len({isinstance(row, dict) and not _is_b64(row) for row in body["instances"]}) > 1:
            raise BatchError("'instances' must be all named rows or all plain ones")
        rows = [by_name(row) for row in body["instances"]]
        columns = {name: [row[name] for row in rows] for name in dtypes}
    else:
        raise BatchError("'instances' must be a list of at least one row")
    return {name: to_array(name, columns[name], dtype) for name, dtype in dtypes.items()}


def format_outputs(outputs: Tensors, in_rows: bool) -> dict[str, Any]:
    """A response body. A lone output loses its name."""
    columns = {name: to_json(name, array) for name, array in outputs.items()}
    if in_rows and len({array.shape[:1] for array in outputs.values()} - {()}) != 1:
        raise BatchError("The outputs have no common batch size; send 'inputs' in place of 'instances'")
    if len(columns) == 1:
        return {"predictions" if in_rows else "outputs": next(iter(columns.values()))}
    if in_rows:
        return {
            "predictions": [
                dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
            ]
        }
    return {"outputs": columns}
