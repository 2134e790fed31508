"""An evaluation's report: a summary and plots, in a folder where they replace nothing."""

import json
import logging
import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from zoo.metrics.evaluation import Evaluation
from zoo.store.card import figure_tables, literal
from zoo.store.staging import PARTIAL, numbered, write_new

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Report:
    """Where a report goes. If one of its names is taken, all get a number: `report-2.md`, `roc-2.png`.

    Args:
        folder: The folder.
        overwrite: Whether an earlier report's files are replaced instead.

    Example:
        model.evaluate("films", report=Report(Path("report"), overwrite=True))
    """

    folder: Path
    overwrite: bool = False

    def __fspath__(self) -> str:
        return os.fspath(self.folder)

    @classmethod
    def at(cls, place: str | os.PathLike[str] | None) -> Self | None:
        """The report for `evaluate`'s argument. Its folder is made now, so that a wrong path fails early."""
        if place is None:
            return None
        Path(place).mkdir(parents=True, exist_ok=True)
        return place if isinstance(place, cls) else cls(Path(place))

    def _names(self, files: Sequence[Path]) -> tuple[Path, ...]:
        choices = zip(*(numbered(self.folder / file.name) for file in files), strict=False)
        return next(names for names in choices if self.overwrite or not any(map(os.path.lexists, names)))

    def write(self, evaluation: Evaluation, draw: Callable[[Path], Sequence[Path]], notice: str = "") -> Path:
        """Write `report.md`, `report.json` and the plots, and return the path of the first.

        Args:
            evaluation: The figures.
            draw: Draws the plots in the folder that it is given, and returns their paths.
            notice: A warning that goes with the model's answers.
        """
        with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=self.folder) as stage:
            plots = draw(Path(stage))
            figures, summary = Path(stage, "report.json"), Path(stage, "report.md")
            names = self._names(files := [*plots, figures, summary])
            blocks = [f"# {literal(evaluation.model.name)}", evaluation.describe(), notice]
            blocks.append(figure_tables(evaluation.figures))
            blocks += [f"![{plot.stem}]({name.name})" for plot, name in zip(plots, names, strict=False)]
            summary.write_text("\n\n".join(filter(None, blocks)) + "\n", "utf-8")
            figures.write_text(json.dumps(evaluation.to_dict(), indent=1) + "\n")
            for file, name in zip(files, names, strict=True):
                written = write_new(numbered(name), file.rename, self.overwrite)
        log.log(
            logging.INFO if written.name == summary.name else logging.WARNING, "The report is %s.", written
        )
        return written
