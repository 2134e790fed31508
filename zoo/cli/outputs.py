"""Names for the files that a command writes for its inputs."""

import itertools
from collections.abc import Sequence
from pathlib import Path


def _key(path: Path) -> str:
    return str(path.resolve()).casefold()


class OutputNames:
    """Gives each input its own file in a folder. It is never one of the `inputs`.

    Sub-folders of a `given` folder are kept.
    """

    def __init__(self, folder: Path, given: Sequence[str], inputs: Sequence[str | Path]) -> None:
        self._folder = folder
        self._roots = [Path(path) for path in given if Path(path).is_dir()]
        self._taken = {_key(Path(path)) for path in inputs}
        folder.mkdir(parents=True, exist_ok=True)

    def next(self, source: str | Path, ending: str) -> Path:
        """A path that this has not given before: a second `a` becomes `a-2`."""
        path = Path(source)
        inside = (path.relative_to(root) for root in self._roots if path.is_relative_to(root))
        relative = next((inner for inner in inside if ".." not in inner.parts), Path(path.name))
        # A DICOM file is often named by a dotted number, whose last part is no suffix.
        stem = relative.name if relative.suffix[1:].isdigit() else relative.stem
        stems = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))
        targets = (self._folder / relative.with_name(stem + ending) for stem in stems)
        target = next(target for target in targets if _key(target) not in self._taken)
        self._taken.add(_key(target))
        target.parent.mkdir(parents=True, exist_ok=True)
        return target
