"""`zoo list` and `zoo info`. Neither imports TensorFlow."""

import typer

from zoo import registry
from zoo.cli.terminal import JsonOption, ModelArgument, say, say_json, say_table
from zoo.store.card import card_text
from zoo.store.folder import read_manifest

app = typer.Typer()


@app.command("list")
def list_models(as_json: JsonOption = False) -> None:
    """List the pretrained models."""
    rows = [("model", "MB", "offline", "headline figure (95% interval)", "job")]
    for name, entry in registry.MODELS.items():
        folder = registry.locate(name)
        manifest = read_manifest(folder)
        size = sum(file.stat().st_size for file in folder.iterdir())
        if as_json:
            say_json({"name": name, "summary": manifest.summary, "bytes": size, "offline": entry.offline})
        figure = f"{best.name} {best.text()}" if (best := manifest.headline) else ""
        rows.append((name, f"{size / 1e6:.1f}", "yes" if entry.offline else "no", figure, manifest.summary))
    if not as_json:
        say_table(rows)


@app.command()
def info(model: ModelArgument, as_json: JsonOption = False) -> None:
    """Show a model's card, or with --json its manifest."""
    manifest = read_manifest(registry.locate(model))
    if as_json:
        say_json({**manifest.model_dump(), "checksum": manifest.identity.checksum})
    else:
        say(card_text(manifest).rstrip())
