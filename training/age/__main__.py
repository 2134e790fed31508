"""Train and measure the age models.

    python -m training.age --data DATA --out OUT

DATA/utkface holds UTKFace's "Aligned&Cropped Faces" (https://susanqq.github.io/UTKFace/).
If DATA/lfw holds LFW (https://vis-www.cs.umass.edu/lfw/), the detector and the effect of framing
are measured on it. On two cores age-fast takes about 50 minutes, and age-ensemble about 25.
--paper-schedule needs a GPU.
"""

from collections.abc import Sequence

from training.age import ensemble, fast
from training.common import parser, publish, start


def main(argv: Sequence[str] | None = None) -> None:
    """Run the script."""
    options = parser(__doc__)
    options.add_argument("--only", choices=("age-fast", "age-ensemble"))
    options.add_argument("--paper-schedule", action="store_true", help="train the ensemble's networks whole")
    options.add_argument("--vgg-face", metavar="FILE", help="keras-vggface's VGG-16 weights")
    options.add_argument("--vggface2", metavar="FILE", help="keras-vggface's ResNet-50 weights")
    options.add_argument("--side", type=int, help="the ensemble's input: 128, or 224 with face weights")
    arguments = options.parse_args(argv)
    work = start(arguments, "age")
    if arguments.only != "age-ensemble":
        publish(fast.make(arguments.data, work, arguments.quick), arguments.out)
    if arguments.only != "age-fast":
        publish(ensemble.make(arguments, work), arguments.out)


if __name__ == "__main__":
    main()
