"""Shows a terminal that reading goes on."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Timer

from skewtune.data.wording import printable
from skewtune.terminal import console

QUIET_SECONDS = 2.0


@contextmanager
def working_on(step: str) -> Iterator[None]:
    """Once the block has taken a while, a line with the step and its time, until the block ends."""
    if not (terminal := console(stderr=True)).is_terminal:
        yield
        return
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    line = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    progress = Progress(
        *line, console=terminal, transient=True, redirect_stdout=False, redirect_stderr=False
    )
    progress.add_task(printable(step))
    timer = Timer(QUIET_SECONDS, progress.start)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        progress.live.stop()
