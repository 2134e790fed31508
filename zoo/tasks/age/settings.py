"""An age model's `settings` in its manifest. The defaults are those of soma-zoo 0.1's folders."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

Chance = Annotated[float, Field(gt=0, lt=1)]


class Settings(BaseModel):
    """How faces are found and judged, and when a track raises an alert."""

    detector: Literal["mtcnn", "yunet", "haar"] = "mtcnn"
    one_view: bool = False  # a photo's faces are judged without their mirror images
    interval_tail: Chance = 0.1  # of a face's distribution, on either side of its 80% interval
    child_chance: Chance = 0.8  # the pooled probabilities that raise an alert
    older_chance: Chance = 0.8
