"""`zoo demo`."""

import tempfile
from typing import Annotated

import typer

from zoo import registry
from zoo.cli.terminal import load, say

app = typer.Typer()


@app.command()
def demo(
    everything: Annotated[
        bool, typer.Option("--all", help="Include the models that download a backbone.")
    ] = False,
) -> None:
    """Run each model on a sample, then export, serve and query it."""
    names = list(registry.MODELS) if everything else registry.offline_models()
    models = [load(name) for name in names]
    from zoo.serving.server import Server

    say("Predict")
    for model in models:
        about, sample = model.sample()
        say(f"{model.name}, on {about}: {model.predict([sample])[0].describe()}")
    with tempfile.TemporaryDirectory(prefix="zoo-demo-") as repo:
        say("\nExport")
        for model in models:
            say(str(model.export(repo)))
        say("\nServe and query")
        with Server(repo, port=0, rest_port=0) as server:
            for model in models:
                for url in (server.rest_url, server.grpc_url):
                    say(f"{model.name}, at {url}: {model.predict([model.sample()[1]], url)[0].describe()}")
    if skipped := [name for name in registry.MODELS if name not in names]:
        say(f"\n`zoo demo --all` adds {', '.join(skipped)}, after a download.")
    say(f"\nNext: zoo predict {names[0]} photo.jpg")
