"""The papers' published figures beside ours, which come from the shipped manifests."""

from zoo import registry
from zoo.store.card import table
from zoo.store.folder import read_manifest

_AGE = {"vgg16": (90.9, 86.0), "resnet50": (93.9, 87.5), "both": (96.9, 88.0)}  # training, test
_TB = {  # sensitivity, specificity, accuracy
    "inception_v3": (80.7, 90.2, 85.0),
    "vgg16": (81.7, 90.3, 85.6),
    "custom": (88.6, 91.7, 90.0),
    "majority vote": (89.6, 90.7, 91.0),
}
_PAIRINGS = ("lateral", "layered", "stack")
_FACE = {
    "ConvNet 1, whole head": (79.9, 76.3, 79.0),
    "ConvNet 2, inner face": (79.9, 70.3, 78.8),
    "ConvNet 3, upper half": (76.3, 64.2, 57.4),
    "ConvNet 4, lower half": (81.1, 72.4, 77.8),
    "top: mlp": (87.9, 79.0, 83.7),
    "top: svm": (86.3, 77.8, 84.3),
    "top: bayes": (86.2, 77.7, 84.1),
    "top: convnet": (86.0, 77.3, 82.7),
}
_GAIT = {"linear": 90.67, "poly": 86.33, "rbf": 88.33}
_EXPRESSION = {"angry": 53.2, "disgust": 36.1, "fear": 31.0, "happy": 49.0, "sad": 45.4, "surprise": 25.5}


def _ours(model: str, title: str, part: str, name: str = "") -> str:
    """In percent, the figure of this name, or the mean of all in that row."""
    (found,) = (m for m in read_manifest(registry.locate(model)).measurements if m.title.endswith(title))
    values = [f.value for f in found.figures if f.slice == part and name in ("", f.name)]
    return f"{100 * sum(values) / len(values):.1f}"


def _age() -> str:
    def ours(part: str) -> str:
        return _ours("age-ensemble", "and both", part)

    rows = [
        (row, f"{ours(f'{row}, training')} / {trained}", f"{ours(f'{row}, test')} / {tested}")
        for row, (trained, tested) in _AGE.items()
    ]
    rows.append(("age-fast", "", _ours("age-fast", "UTKFace test split", "all", "accuracy")))
    return table(("accuracy, ours from ImageNet / the paper's from face weights", "training", "test"), rows)


def _tb() -> str:
    names = ("sensitivity", "specificity", "accuracy")
    rows = [
        (
            row,
            *(f"{_ours('tb-ensemble', 'the vote', row, n)} / {p}" for n, p in zip(names, paper, strict=True)),
        )
        for row, paper in _TB.items()
    ]
    return table(("cross-validated, ours / the paper's", *names), rows)


def _face() -> str:
    rows = [
        (
            row,
            *(
                f"{_ours('face-hybrid', f'table: {t}', row, 'accuracy')} / {p}"
                for t, p in zip(_PAIRINGS, paper, strict=True)
            ),
        )
        for row, paper in _FACE.items()
    ]
    rows = [(*row, _ours("face-hybrid", "pairs.txt alone", row[0], "accuracy")) for row in rows]
    text = table(("accuracy, ours / the paper's", *_PAIRINGS, "ours, lateral, pairs.txt alone"), rows)
    return (
        f"{text}\n\nOur first three columns use identities, alignment and outside data, which the paper's "
        "do not. The last has only our alignment. Layered and stack had shorter runs than lateral, which "
        "ships."
    )


def _gait() -> str:
    def ours(cycles: str, kernel: str) -> str:
        return _ours("gait-ols", "first 30 people", f"{cycles}, {kernel}", "rank-1 with OLS")

    rows = [
        (kind, str(paper), ours("one cycle", kind), ours("all cycles", kind)) for kind, paper in _GAIT.items()
    ]
    return table(("rank-1", "the paper, one cycle", "ours, one cycle", "ours, all cycles"), rows)


def _expression() -> str:
    forms = ("as captured", "paper's form, kernel", "control, kernel", "blind, kernel", "blind, linear")
    rows = [
        ("the paper, as captured", *map(str, _EXPRESSION.values())),
        ("the paper, its form", *["100"] * 6),
    ]
    rows += [(f"ours, {form}", *(_ours("expression-kasm", e, form) for e in _EXPRESSION)) for form in forms]
    return table(("rank-1, mean over intensities", *_EXPRESSION), rows)


def render() -> str:
    """The page, as Markdown."""
    blocks = [
        "# The papers' tables beside ours",
        "In percent. The data differ, so read [where we differ](papers.md) first. Each model's card has "
        "the method, the intervals and more columns. `python -m training.ship` writes this page.",
    ]
    for name, draw in {
        "age-ensemble": _age,
        "tb-ensemble": _tb,
        "face-hybrid": _face,
        "gait-ols": _gait,
        "expression-kasm": _expression,
    }.items():
        blocks += [f"## [{name}](../model_cards/{name}.md)", draw()]
    return "\n\n".join(blocks) + "\n"
