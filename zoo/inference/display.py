"""Tables for notebooks and pandas."""

import html
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_SHOWN = 60  # rows
_CORNERS = ("x0", "y0", "x1", "y1")


def flat(fields: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested fields as columns: a dict gives "name.key", and a box its four corners."""
    columns: dict[str, Any] = {}
    for name, value in fields.items():
        if isinstance(value, Mapping):
            columns |= flat(value, f"{prefix}{name}.")
        elif name.endswith("box") and isinstance(value, tuple | list):
            names = (f"{prefix}{name.removesuffix('box')}{corner}" for corner in _CORNERS)
            columns |= dict(zip(names, value, strict=False))
        else:
            columns[prefix + name] = value
    return columns


def html_table(rows: Iterable[Mapping[str, Any]], caption: str = "") -> str:
    """The rows as an HTML table, in which all text stays text."""
    import pandas as pd

    with pd.option_context("display.max_colwidth", 120):
        table = pd.DataFrame(rows).to_html(index=False, max_rows=_SHOWN, na_rep="")
    # These classes keep a notebook from reading dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{html.escape(caption)}</p>{table}</div>'


class Tabular:
    """Something that shows as a table in a notebook, and converts to a DataFrame."""

    def to_rows(self) -> list[dict[str, Any]]:
        """One flat dict a row."""
        raise NotImplementedError

    def to_frame(self) -> "pd.DataFrame":
        """The rows as a pandas DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.to_rows())

    def _repr_html_(self) -> str:
        return html_table(self.to_rows())
