"""What the user asked of `finetune`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, Self

import keras
from pydantic import Field, TypeAdapter, ValidationError

from zoo.errors import ModelError

Positive = Annotated[int, Field(ge=1)]
_ONLY_FOR_TRAINING = (
    "epochs",
    "from_scratch",
    "new_labels",
    "learning_rate",
    "batch_size",
    "freeze",
    "validation_data",
    "callbacks",
)


@dataclass(frozen=True)
class Request:
    """The keywords of `finetune` that every model takes, and as `options` those of its task."""

    epochs: Positive | None = None
    learning_rate: Annotated[float, Field(gt=0, le=10)] | None = None
    batch_size: Positive | None = None
    freeze: bool | Annotated[int, Field(ge=0)] | str | None = None
    validation_data: Path | None = None
    callbacks: Sequence[Any] = field(default=(), compare=False)
    from_scratch: bool = False
    new_labels: bool = False
    calibrate_only: bool = False
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def checked(cls, model: str, given: dict[str, Any], known: Collection[str] = ()) -> Self:
        """The request in `finetune`'s keywords. `known` are the task's own."""
        own = {name: value for name, value in given.items() if value is not None}
        shared: dict[str, Any] = {each.name: each.type for each in fields(cls) if each.name != "options"}
        if unknown := own.keys() - shared.keys() - set(known):
            raise ModelError(
                f"Fine-tuning {model} has no option {min(unknown)!r}. Its options are: "
                f"{', '.join([*shared, *sorted(known)])}."
            )
        values = {}
        for name in shared.keys() & own.keys():
            value = own.pop(name)
            try:
                values[name] = TypeAdapter(shared[name]).validate_python(value)
            except ValidationError as error:
                raise ModelError(f"{name} cannot be {value!r}: {error.errors()[0]['msg']}.") from None
        request = cls(**values, options=own)
        if not all(isinstance(callback, keras.callbacks.Callback) for callback in request.callbacks):
            raise ModelError("callbacks is a list of keras.callbacks.Callback.")
        if request.calibrate_only and (extra := request.given(_ONLY_FOR_TRAINING)):
            raise ModelError(f"Calibrating alone trains nothing, so it takes no {extra[0]}.")
        return request

    def given(self, names: Sequence[str]) -> list[str]:
        """Those of these keywords that the user set."""
        return [
            name for name in names if getattr(self, name) or (name == "freeze" and self.freeze is not None)
        ]
