"""Render `model_cards/` and each pretrained folder's card from the manifests.

python -m training.cards
"""

from pathlib import Path

from zoo import registry
from zoo.card import render_card
from zoo.folder import CARD, read_manifest

MODEL_CARDS = Path(__file__).parents[1] / "model_cards"


def cards() -> dict[Path, str]:
    """What each card file should hold."""
    return {
        file: render_card(read_manifest(registry.locate(name)))
        for name in registry.MODELS
        for file in (MODEL_CARDS / f"{name}.md", registry.locate(name) / CARD)
    }


if __name__ == "__main__":
    for path, text in cards().items():
        path.write_text(text, "utf-8")
