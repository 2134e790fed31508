"""Names for caches and checkpoints that change whenever what made them does."""

import ast
import hashlib
import inspect
import textwrap
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import keras
import numpy as np
from pydantic import BaseModel

_OURS = ("zoo.tasks.", "zoo.vision.", "zoo.ops.", "training.")  # whose code is part of a recipe
_PLAIN = (str, bytes, int, float, bool, type(None), Path, np.generic, BaseModel, slice)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _code(function: FunctionType) -> str:
    """A function's source, less its comments and layout."""
    source = textwrap.dedent(inspect.getsource(function))
    return source if function.__name__ == "<lambda>" else ast.dump(ast.parse(source))


def _used_by(function: FunctionType) -> Iterator[Any]:
    """The constants and functions of ours that a function names."""
    names = dict.fromkeys(_names(function.__code__))
    named = [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [m for m in named if isinstance(m, ModuleType) and m.__name__.startswith(_OURS)]
    for value in [*named, *(getattr(m, name) for m in modules for name in names if hasattr(m, name))]:
        if isinstance(value, FunctionType):
            if value.__module__.startswith(_OURS):
                yield value
        elif isinstance(value, (*_PLAIN, np.ndarray, tuple, list, dict)) and not isinstance(value, Path):
            yield value


def _parts(thing: Any, met: set[FunctionType]) -> Iterator[Any]:
    """Bytes that describe a thing, in the same way in every process."""
    inner: Any = ()
    if isinstance(thing, np.ndarray):
        yield f"{thing.dtype}{thing.shape}".encode()
        yield (
            ascii(thing.tolist()).encode()
            if thing.dtype.hasobject
            else np.ascontiguousarray(thing).ravel().view("u1")
        )
    elif isinstance(thing, keras.Model):
        inner = [(type(layer).__name__, layer.trainable, layer.get_weights()) for layer in thing.layers]
    elif isinstance(thing, FunctionType) and thing.__module__.startswith(_OURS):
        if thing not in met:
            met.add(thing)
            yield _code(thing).encode()
            inner = list(_used_by(thing))
    elif is_dataclass(thing) and not isinstance(thing, type):
        inner = [getattr(thing, field.name) for field in fields(thing) if field.compare]
    elif isinstance(thing, dict):
        inner = list(thing.items())
    elif isinstance(thing, tuple | list):
        inner = thing
    else:
        yield ascii(thing if isinstance(thing, _PLAIN) else type(thing).__name__).encode()
    yield f"[{len(inner)}]".encode()
    for each in inner:
        yield from _parts(each, met)


def digest(*made_from: Any) -> str:
    """A hash of arrays, networks, settings, and functions with the code of ours that they call."""
    total = hashlib.sha256()
    for part in _parts(made_from, set()):
        total.update(part)
    return total.hexdigest()[:20]


def keyed(path: Path, *made_from: Any) -> Path:
    """`path` with the `digest` of what makes its content before the suffix."""
    return path.with_name(f"{path.stem}-{digest(*made_from)}{path.suffix}")


def source_of(*packages: str) -> list[bytes]:
    """The code of some packages below `zoo`, for what is cheap enough to remake after any change there."""
    root = Path(__file__).parents[1]
    return [file.read_bytes() for package in packages for file in sorted((root / package).rglob("*.py"))]
