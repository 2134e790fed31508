"""The `zoo` command. Heavy libraries are imported only by the commands that need them."""

import errno
import logging
import os
import sys

import typer

from zoo.cli import catalogue, cluster, convert, demo, evaluate, finetune, people, predict, serving
from zoo.cli.terminal import LogHandler, warn
from zoo.errors import ZooError

app = typer.Typer(
    help="Pretrained models of the human body: load by name, fine-tune, export and serve.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (demo, catalogue, predict, evaluate, finetune, people, cluster, convert, serving):
    app.add_typer(module.app)


def main() -> None:
    """Run the command. A user's mistake ends in one sentence and exit status 1."""
    log = logging.getLogger("zoo")
    log.handlers, log.propagate = [LogHandler()], False
    log.setLevel(logging.INFO)
    try:
        app(prog_name="zoo")
    except ZooError as error:
        warn(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        name = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = " Make room, or choose another disk (ZOO_CACHE moves the cache), and run it again." * full
        warn(f"Error: {name}{error.strerror or error}.{advice}")
        sys.exit(1)
