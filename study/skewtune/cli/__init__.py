"""The command line. A command imports what it needs when it runs, so that `--help` is quick."""

import gc
import signal
import sys

ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


def main() -> None:
    # Imports make most objects, and those live to the end. Walking them again and again, and once
    # more at the exit, would cost a study two seconds.
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    try:
        from skewtune.cli.app import run_command  # In here, so that an early Ctrl-C is quiet too.

        run_command()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    finally:
        if "triton" not in sys.modules:  # It would list on stderr all that was not collected.
            gc.freeze()
