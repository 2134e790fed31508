"""Runs the `zoo` command, and is killed just before its Nth change to a file under FOLDER.

python killed.py N FOLDER WORDS...
"""

import os
import signal
import sys


def changes(event, arguments, folder):
    """Whether an audit event is a change under `folder`."""
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    return bool(writes or event in ("os.rename", "os.mkdir", "os.remove", "os.chmod")) and str(
        arguments[0]
    ).startswith(str(folder))


if __name__ == "__main__":
    from zoo.cli import main

    left, folder = int(sys.argv.pop(1)), sys.argv.pop(1)

    def hook(event, arguments):
        global left
        if changes(event, arguments, folder) and not (left := left - 1):
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)
    main()
