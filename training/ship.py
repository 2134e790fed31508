"""Put trained models into `zoo/pretrained/`, then render every card from its manifest.

python -m training.ship [OUT/NAME ...]
"""

import shutil
import sys
from pathlib import Path

from training import paper_tables
from zoo import registry
from zoo.store.card import render_card
from zoo.store.folder import CARD, SEEN, WEIGHTS, read_folder, read_manifest, write_folder

MODEL_CARDS = Path(__file__).parents[1] / "model_cards"


def install(source: Path) -> None:
    """Replace a pretrained model. A file that another one already holds is left out."""
    manifest, files = read_folder(source)
    target = registry.locate(manifest.name)
    shutil.rmtree(target, ignore_errors=True)
    others = [file.parent for file in registry.PRETRAINED.glob(f"*/{WEIGHTS}")]
    held = {digest for o in others for name, digest in read_manifest(o).files.items() if (o / name).exists()}
    own = {
        name: data
        for name, data in files.items()
        if name in (WEIGHTS, SEEN) or manifest.files[name] not in held
    }
    write_folder(target, manifest, own)
    for plot in source.parent.glob(f"{manifest.name}-*.png"):
        shutil.copy(plot, MODEL_CARDS)


def cards() -> dict[Path, str]:
    """What each generated page should hold."""
    return {MODEL_CARDS.with_name("docs") / "paper-tables.md": paper_tables.render()} | {
        file: render_card(read_manifest(registry.locate(name)))
        for name in registry.MODELS
        for file in (MODEL_CARDS / f"{name}.md", registry.locate(name) / CARD)
    }


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        install(Path(folder))
    for path, text in cards().items():
        path.write_text(text, "utf-8")
