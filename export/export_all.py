"""Export the whole zoo for the containers in this folder.

    python export/export_all.py [DIR] [--offline]

It also writes DIR/batched.config, which lists the models whose requests may be merged.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import zoo
from zoo.cli.terminal import start_tensorflow
from zoo.registry import offline_models
from zoo.serving.config import write_batched_config


def main(argv: Sequence[str] | None = None) -> None:
    """Run the script."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "repo", metavar="DIR", nargs="?", type=Path, default=Path(__file__).with_name("models")
    )
    parser.add_argument("--offline", action="store_true", help="leave out the models that download backbones")
    parser.add_argument("--base-path", default="/models", help="where the server will see DIR")
    arguments = parser.parse_args(argv)
    start_tensorflow()
    numeric = []
    for name in offline_models() if arguments.offline else zoo.list_models():
        model = zoo.load(name)
        print(model.export(arguments.repo, base_path=arguments.base_path), flush=True)
        # One client's damaged image would fail the requests that it was merged with.
        if all(spec.dtype.is_floating for spec in model.inputs.values()):
            numeric.append(name)
    write_batched_config(arguments.repo, numeric)


if __name__ == "__main__":
    try:
        main()
    except (zoo.ZooError, OSError) as error:
        raise SystemExit(f"Error: {error}") from None
