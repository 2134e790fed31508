"""Which class a cell or a folder's name means, and which folders only hold a data set."""

import re
from collections import defaultdict
from collections.abc import Mapping

from zoo.data.tables import plain_code, simplify

CLASS_NAMES = ("not_tb", "tb")
Folder = tuple[str, ...]  # the parts of its path below the data's folder

_TB = "tb tuberculosis ptb positive pos tbpositive yes y true 1"
_NOT_TB = (
    "nottb notb nontb nottuberculosis notuberculosis normal healthy negative neg tbnegative no n false 0"
)
_LABELS = dict.fromkeys(_TB.split(), 1) | dict.fromkeys(_NOT_TB.split(), 0)


def class_of(text: str) -> int | None:
    """1 for TB, 0 for none, or None. A sign counts: "TB-" is not "TB", but a lone dash says nothing."""
    spelt = plain_code(text)
    if re.search(r"[?/<>]|^[-\u2212]\d|\d[.,]\d|^[-\u2212\u2013]+$|\+.*-$", spelt):
        return None
    spelt = re.sub(r"\(?\+(ve)?\)?$", "positive", re.sub(r"\(?[-\u2212\u2013](ve)?\)?$", "negative", spelt))
    return _LABELS.get(simplify(spelt))


class ClassFolders:
    """The folders of a data set that label the films below them.

    A folder with a class's name labels nothing if it is the data set's own. That is so if the other class
    has no folder beside it, and it has both classes inside: as folders, or in a tree of NLM names.

    Args:
        named: For each folder that holds films, the classes that their NLM names give, if any.
    """

    def __init__(self, named: Mapping[Folder, set[int]]) -> None:
        self._named = named
        self._children: dict[Folder, set[str]] = defaultdict(set)
        for folder in named:
            for depth, part in enumerate(folder):
                self._children[folder[:depth]].add(part)
        classes = {
            (*parent, name): label
            for parent, names in self._children.items()
            for name, label in self._sibling_classes(names).items()
        }
        self._inner: dict[Folder, set[int]] = defaultdict(set)  # the classes of the named folders below
        self._nlm: dict[Folder, set[int]] = defaultdict(set)  # the classes of the NLM names below
        for folder, labels in named.items():
            path = [above for depth in range(len(folder)) if (above := folder[: depth + 1]) in classes]
            for place, above in enumerate(path):
                self._inner[above] |= {classes[f] for f in path[place + 1 :] if not f[-1].isdigit()}
                self._nlm[above] |= labels
        self._beside = {(folder[:-1], label) for folder, label in classes.items()}
        self._classes = {f: label for f, label in classes.items() if not self._is_root(f, label)}

    @staticmethod
    def _sibling_classes(names: set[str]) -> dict[str, int]:
        """Beside a folder called 2, those called 0 and 1 only number things."""
        numbering = any(name.isdigit() and name not in ("0", "1") for name in names)
        labels = {name: class_of(name) for name in names if not (numbering and name.isdigit())}
        return {name: label for name, label in labels.items() if label is not None}

    def _is_alone(self, folder: Folder, label: int) -> bool:
        return (folder[:-1], 1 - label) not in self._beside

    def _is_root(self, folder: Folder, label: int) -> bool:
        if not self._is_alone(folder, label):
            return False
        if len(self._inner[folder]) == 2:
            return True
        if not label or not self._nlm[folder]:
            return False
        if not self._named.get(folder):  # the films lie deeper, as they were published
            return True
        elsewhere = any(labels for other, labels in self._named.items() if other[: len(folder)] != folder)
        return len(self._nlm[folder]) == 2 and not elsewhere

    def readings(self, folder: Folder) -> list[tuple[str, int]]:
        """The names and classes of the folders that label a film in `folder`, outermost first."""
        path = [above for depth in range(len(folder)) if (above := folder[: depth + 1]) in self._classes]
        if not (named := [above for above in path if not above[-1].isdigit()]):
            return [(above[-1], self._classes[above]) for above in path[:1]]
        # Below one of two named classes, 0 and 1 only number things. Below a lone one, they may be classes.
        if self._is_alone(last := named[-1], self._classes[last]) and {"0", "1"} <= self._children[last]:
            named += [above for above in path if above[:-1] == last]
        return [(above[-1], self._classes[above]) for above in named]
