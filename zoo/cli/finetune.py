"""`zoo finetune`."""

from pathlib import Path
from typing import Annotated

import typer

import zoo
from zoo.cli.terminal import (
    DataArgument,
    DetectorOption,
    FpsOption,
    ModelArgument,
    RateOption,
    SensitivityOption,
    load,
    say,
    say_table,
    start_tensorflow,
)
from zoo.registry import locate
from zoo.store.folder import require_free

app = typer.Typer()


@app.command()
def finetune(
    model: ModelArgument,
    data: DataArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new model folder. It must not exist.")],
    epochs: Annotated[int | None, typer.Option(min=1, help="The most epochs to train.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="The peak learning rate.")] = None,
    batch_size: Annotated[int | None, typer.Option(min=1, help="The examples in a step.")] = None,
    freeze: Annotated[
        str | None,
        typer.Option(help="What does not train: backbone, none, a number of layers, or up to a named layer."),
    ] = None,
    validation_data: Annotated[
        Path | None, typer.Option(metavar="DATA", help="Validate and set the threshold on these files.")
    ] = None,
    new_labels: Annotated[
        bool,
        typer.Option("--new-labels", help="Age and TB models: learn the labels in DATA, whatever they are."),
    ] = False,
    from_scratch: Annotated[bool, typer.Option("--from-scratch", help="Start without our weights.")] = False,
    seed: Annotated[int, typer.Option(min=0, help="Decides the split and the augmentation.")] = 0,
    calibrate_only: Annotated[
        bool,
        typer.Option("--calibrate-only", help="Set the threshold, and train nothing."),
    ] = False,
    sensitivity: SensitivityOption = None,
    rate: RateOption = None,
    backbone: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="face-embed: an ONNX embedder, or hf://owner/repo/file."),
    ] = None,
    vgg_face: Annotated[
        str | None, typer.Option(metavar="FILE", help="age-ensemble: start from these VGG-Face weights.")
    ] = None,
    vggface2: Annotated[
        str | None, typer.Option(metavar="FILE", help="age-ensemble: start from these ResNet-50 weights.")
    ] = None,
    detector: DetectorOption = None,
    fps: FpsOption = None,
    pairing: Annotated[str | None, typer.Option(help="face-hybrid: lateral, layered or stack.")] = None,
    top: Annotated[str | None, typer.Option(help="face-hybrid: mlp, svm, bayes or convnet.")] = None,
    kernel: Annotated[
        str | None, typer.Option(help="expression-kasm: gaussian, or linear for the linear ASM.")
    ] = None,
    width: Annotated[
        float | None, typer.Option(help="expression-kasm: the paper form's kernel width.")
    ] = None,
) -> None:
    """Train a model on your data. After a kill, the same command goes on where it stopped."""
    require_free(out)
    locate(model)
    start_tensorflow()
    is_chief = zoo.join_workers()
    tuned = load(model, detector=detector, fps=fps).finetune(
        data,
        epochs=epochs,
        learning_rate=learning_rate,
        batch_size=batch_size,
        freeze=freeze,
        validation_data=validation_data,
        new_labels=new_labels,
        from_scratch=from_scratch,
        seed=seed,
        calibrate_only=calibrate_only or None,
        sensitivity=sensitivity,
        false_accept_rate=rate,
        backbone=backbone,
        vgg_face=vgg_face,
        vggface2=vggface2,
        pairing=pairing,
        top=top,
        kernel=kernel,
        width=width,
    )
    if not is_chief:
        return say("Done. The first worker saves the model.")
    tuned.save(out)
    columns = {
        part.title.lower(): {f.name: f.text() for f in part.figures if f.slice == "all"}
        for part in tuned.manifest.measurements
    }
    if after := columns.get("after"):
        before = columns.get("before", {})
        say_table(
            [("held out", "before", "after"), *((name, before.get(name, ""), after[name]) for name in after)]
        )
    for note in tuned.manifest.training:
        say(note)
    say(f"Saved to {out}.")
