"""Train and measure the age models.

    python -m training.age --data DATA --out OUT

DATA holds `utkface/`, UTKFace's "Aligned&Cropped Faces" (https://susanqq.github.io/UTKFace/); `fairface/`,
with its training table (https://github.com/joojs/fairface); `lfw/` and `fiw/`, for more faces; and
`negatives/pets/`, photos of cats and dogs. The runs need a GPU: see docs/training.md.
--paper-schedule, --vgg-face, --vggface2 and --side make the ensemble in the paper's way, on UTKFace alone.
"""

from collections.abc import Sequence

from training.age import ensemble, fast
from training.age.study import Study
from training.common import parser, plan_only, publish, start


def main(argv: Sequence[str] | None = None) -> None:
    """Run the script."""
    options = parser(__doc__)
    options.add_argument("--only", choices=("age-fast", "age-ensemble"))
    options.add_argument("--paper-schedule", action="store_true", help="train the ensemble's networks whole")
    options.add_argument("--vgg-face", metavar="FILE", help="keras-vggface's VGG-16 weights")
    options.add_argument("--vggface2", metavar="FILE", help="keras-vggface's ResNet-50 weights")
    options.add_argument("--side", type=int, help="the ensemble's input: 128, or 224 with face weights")
    plan_only(options)
    arguments = options.parse_args(argv)
    study = Study.read(arguments.data, start(arguments, "age"), arguments.quick)
    if arguments.plan_only:
        return
    if arguments.only != "age-ensemble":
        publish(fast.make(study), arguments.out)
    if arguments.only != "age-fast":
        publish(ensemble.make(study, arguments), arguments.out)


if __name__ == "__main__":
    main()
