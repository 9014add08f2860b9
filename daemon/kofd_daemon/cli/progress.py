"""A progress bar on standard error, drawn only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share done. Work that is done in one go draws nothing."""
    move: Callable[[float], None] | None = None

    def report(share: float) -> None:
        nonlocal move
        if move is None and share < 1 and sys.stderr.isatty():
            move = _start(title, stack)
        if move:
            move(share)
        if share >= 1:
            stack.close()

    with ExitStack() as stack:
        yield report


def _start(title: str, stack: ExitStack) -> Callable[[float], None]:
    from rich.console import Console
    from rich.progress import Progress

    bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
    task = bar.add_task(title, total=1)
    return lambda share: bar.update(task, completed=share)
