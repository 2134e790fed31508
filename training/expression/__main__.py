"""Train and measure `expression-kasm`, and reproduce the paper's tables.

    python -m training.expression --data DATA --out OUT [--width 100]

DATA/shapes/ict-facekit/FaceXModel and DATA/ict-full/FaceXModel hold ICT-FaceKit
(https://github.com/USC-ICT/ICT-FaceKit). Its own download serves as both: the first may be cut to the face,
and the second to a few identities. DATA/shapes/imm holds the `.asf` files of the IMM face database (Nordstrom
et al., DTU, 2004). The run takes about 9 minutes on one core, and resumes from `--work`: empty that to fit
anew. `--width` is the paper form's kernel width, in centimetres.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

from pydantic import TypeAdapter

from training.common import parser, publish, start
from training.expression import build, faces, inputs, tables
from training.expression.faces import FaceKit
from zoo.data.examples import pack_seen
from zoo.store.folder import SEEN, read_folder
from zoo.store.manifest import Manifest, Measurement, Terms
from zoo.store.staging import staged
from zoo.tasks.expression.fitting.kernel_model import Reduction
from zoo.tasks.expression.model import ExpressionKasm
from zoo.tasks.expression.train import fit_anew

TRAINING_PEOPLE, TEST_PEOPLE, SCANNED_PEOPLE = 600, 54, 40

DRAFT = Manifest(
    name="expression-kasm",
    architecture="expression-kasm",
    summary="The neutral face behind an expression, and whose it is (Peter et al., 2020).",
    limits=[
        "The shipped weights were trained on synthetic faces from one nearly linear face model, and no "
        "figure here is of real 3D scans. The IMM figures, in 2D, are the check on real people. A real "
        "face's own features can be taken for a slight expression, and be changed with it.",
        "The paper's form is handed the person's true neutral, so its result says nothing of who they are. "
        "Recognition always uses the blind form.",
        "An expression's name describes a shape, not a feeling. Not for any decision about a person.",
    ],
    data=[
        "Synthetic: people and expressions generated from ICT-FaceKit (Li et al., CVPR 2020), on its 6,706 "
        "face vertices and its whole head. The labels are the generator's. The model holds no real "
        "person's shape.",
        "IMM (Nordstrom, Larsen, Sierakowski and Stegmann, DTU, 2004) served to measure the method, and to "
        "choose settings for landmarks in 2D.",
    ],
    terms=[
        Terms(
            licence="MIT",
            text="Derived from ICT-FaceKit, Copyright (c) 2020 USC Institute for Creative Technologies, "
            "under the MIT licence, whose notice is in LICENSE-MODELS.md and must go with copies.",
        )
    ],
)


def _model(reduction: Reduction, kit: FaceKit, linear: bool, width: float | None) -> ExpressionKasm:
    model = ExpressionKasm(DRAFT, {SEEN: pack_seen()})
    notes = [fit_anew(model, reduction, linear, width), "Reproduce with: python -m training.expression"]
    model.revise(settings={**model.manifest.settings, "landmarks": kit.landmarks}, training=notes)
    return model


def _kept(file: Path, measure: Callable[[], list[Measurement]]) -> list[Measurement]:
    """Tables that a stopped run need not measure again."""
    adapter = TypeAdapter(list[Measurement])
    if not file.exists():
        content = adapter.dump_json(measure())
        with staged(file) as stage:
            stage.write_bytes(content)
    return adapter.validate_json(file.read_bytes())


def main(argv: Sequence[str] | None = None) -> None:
    """Run the script."""
    options = parser(__doc__)
    options.add_argument("--width", type=float)
    arguments = options.parse_args(argv)
    work = start(arguments, "expression") / f"width-{arguments.width}"
    kit = FaceKit.read(arguments.data / "shapes" / "ict-facekit" / "FaceXModel")
    head = FaceKit.read(arguments.data / "ict-full" / "FaceXModel", faces.FULL_POINTS)
    imm, quick = arguments.data / "shapes" / "imm", arguments.quick
    people, tested = (16, 2) if quick else (TRAINING_PEOPLE, TEST_PEOPLE)
    reduction = cache(lambda: build.reduction_of(kit, people))
    if not (work / DRAFT.name).exists():
        fitted = _model(reduction(), kit, False, arguments.width)
        build.equip(fitted, kit, head, quick)
        fitted.save(work / DRAFT.name)
    shipped = ExpressionKasm(*read_folder(work / DRAFT.name))

    def on_meshes() -> list[Measurement]:
        models = {"kernel": shipped, "linear": _model(reduction(), kit, True, arguments.width)}
        return tables.on_meshes(models, kit, tested)

    parts = {
        "meshes": on_meshes,
        "smiles": lambda: [inputs.real_smiles(shipped, imm)],
        "photos": lambda: [inputs.generated_photos(shipped, kit, tested)],
        "heads": lambda: [inputs.whole_heads(shipped, head, tested)],
        "scans": lambda: [] if quick else inputs.scan_tables(shipped, kit, head, SCANNED_PEOPLE),
        "fine-tuned": lambda: [tables.imm(imm, quick)],
    }
    checksum = shipped.manifest.identity.checksum
    (blind, *paper), *others = (_kept(work / f"{name}-{checksum}.json", part) for name, part in parts.items())
    shipped.revise(measurements=[blind, *chain(*others), *paper])
    publish(shipped, arguments.out)


if __name__ == "__main__":
    main()
