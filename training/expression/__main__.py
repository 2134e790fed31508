"""Train and measure `expression-kasm`, and reproduce the paper's tables.

    python -m training.expression --data DATA --out OUT [--width 100]

DATA/shapes/ict-facekit/FaceXModel holds ICT-FaceKit (https://github.com/USC-ICT/ICT-FaceKit), and
DATA/shapes/imm the `.asf` files of the IMM face database (Nordstrom et al., DTU, 2004).
The run takes about 3 minutes on two cores. `--width` is the paper form's kernel width, in centimetres.
"""

from collections.abc import Sequence

import numpy as np

from training.common import parser, publish, start
from training.expression import faces, tables
from training.expression.faces import FaceKit
from zoo.data.examples import pack_seen
from zoo.store.folder import SEEN
from zoo.store.manifest import Manifest, Measurement, Terms
from zoo.tasks.expression.evaluate import Assessment
from zoo.tasks.expression.fitting.kernel_model import Labelled, Reduction
from zoo.tasks.expression.model import ExpressionKasm
from zoo.tasks.expression.train import fit_anew

TRAINING_PEOPLE, TEST_PEOPLE = 600, 54

DRAFT = Manifest(
    name="expression-kasm",
    architecture="expression-kasm",
    summary="The neutral face behind an expression, and whose it is (Peter et al., 2020).",
    limits=[
        "The shipped weights were trained and tested on synthetic faces from one nearly linear face model. "
        "Real scans will do worse: the IMM figures are the check on real people.",
        "It needs point correspondence, and does not register raw scans.",
        "The paper's form is handed the person's true neutral, so its result says nothing of who they are. "
        "Recognition always uses the blind form.",
        "An expression's name describes a shape, not a feeling. Not for any decision about a person.",
    ],
    data=[
        "Synthetic: people and expressions generated from ICT-FaceKit (Li et al., CVPR 2020), on its 6,706 "
        "face vertices. The labels are the generator's. The model holds no real person's shape.",
        "IMM (Nordstrom, Larsen, Sierakowski and Stegmann, DTU, 2004) served only to measure the method.",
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
    note = fit_anew(model, reduction, linear, width)
    model.revise(
        settings={**model.manifest.settings, "landmarks": kit.landmarks, "full_points": faces.FULL_POINTS},
        training=[note, "Reproduce with: python -m training.expression"],
    )
    return model


def main(argv: Sequence[str] | None = None) -> None:
    """Run the script."""
    options = parser(__doc__)
    options.add_argument("--width", type=float)
    arguments = options.parse_args(argv)
    start(arguments, "expression")
    kit = FaceKit.read(arguments.data / "shapes" / "ict-facekit" / "FaceXModel")
    counts = (16, 2) if arguments.quick else (TRAINING_PEOPLE, TEST_PEOPLE)
    reduction = Reduction.of(kit.people(counts[0], faces.TRAINING_SEED, complete=False)[0])
    models = {
        name: _model(reduction, kit, name == "linear", arguments.width) for name in ("kernel", "linear")
    }

    test, truths = kit.people(counts[1], faces.TEST_SEED, complete=True)
    blind = {name: Assessment.of(model, test, truths) for name, model in models.items()}
    sparse = Labelled(test.shapes[:, kit.landmarks], test.people, test.labels)
    landmarks = {name: Assessment.of(m, sparse, truths[:, kit.landmarks]) for name, m in models.items()}
    shipped = models["kernel"]
    shipped.revise(
        measurements=[
            Measurement(
                title=f"Blind, on {counts[1]} generated people",
                method="The shipped weights, on people it was not trained on: six emotions at four "
                "intensities, and mixes of action units (other). The gallery is one neutral scan each. The "
                "distance is to the true, noiseless neutral; a size is a face's root mean square radius.",
                figures=blind["kernel"].figures(),
            ),
            tables.kernel_and_linear(blind, landmarks),
            tables.repair(models, test),
            *tables.paper(models, blind, np.array(faces.INTENSITIES)),
            tables.imm(arguments.data / "shapes" / "imm", arguments.quick),
        ]
    )
    publish(shipped, arguments.out)


if __name__ == "__main__":
    main()
