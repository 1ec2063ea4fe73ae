"""The command line. A command imports what it needs when it runs, so that `--help` is quick."""

import signal
import sys


def main() -> None:
    try:
        from skewtune.cli.app import run_command  # In here, so that an early Ctrl-C is quiet too.

        run_command()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
