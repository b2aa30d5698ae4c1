"""What the user sees while a command works. All of it goes to standard error."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from fillin.cli.spelling import as_option
from fillin.core.messages import DataLoss, spelled
from fillin.core.wording import printable

if TYPE_CHECKING:
    from rich.console import Console

    from fillin.core.runtime import Display

# Work that is over sooner than this shows no bar.
_PATIENCE = 0.7
# A longer name pushes aside its own figures, and not everyone's.
_WIDEST_NAME = 48


def console(stderr: bool = True) -> "Console":
    """Return a Rich console that prints strings as they are, with no markup or emoji codes."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(message: str, style: str | None = None) -> None:
    """Print one message, unwrapped so that an option in it can be copied."""
    text = printable(spelled(message, as_option), keep="\n")
    if style and sys.stderr.isatty():
        console().print(text, style=style, soft_wrap=True)
    else:
        print(text, file=sys.stderr)


def say_notes(notes: Iterable[str]) -> None:
    """Print what was skipped or assumed."""
    for note in notes:
        say(note, style="yellow" if isinstance(note, DataLoss) else "dim")


def print_table(titles: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print names on the left and figures on the right, in aligned columns."""
    from rich.cells import cell_len

    lines = [[*map(printable, line)] for line in (titles, *rows)]
    name_width, *widths = (max(map(cell_len, column)) for column in zip(*lines, strict=True))
    for number, (name, *figures) in enumerate(lines):
        padded = name + " " * (min(name_width, _WIDEST_NAME) - cell_len(name))
        say("  ".join(["", padded, *map(str.rjust, figures, widths)]), None if number else "bold")


@contextmanager
def progress_shown() -> Iterator[None]:
    """Show a bar for long work on a terminal, and one line if kernels have to be compiled."""
    from fillin.core.runtime import progress_display
    from fillin.numerics.kernels import watching

    notices = ["Compiling for this machine. Later runs will skip this."]

    def notice(event: str) -> None:
        if event == "compiling" and notices:
            say(notices.pop(), style="dim")

    display = progress_display.set(_bars() if sys.stderr.isatty() else None)
    try:
        with watching(notice):
            yield
    finally:
        progress_display.reset(display)


def _bars() -> "Display":
    """Return a display for nested pieces of work. Each bar appears once it has taken a while."""
    from rich import progress

    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console(),
        transient=True,
        redirect_stdout=False,
    )

    @contextmanager
    def bar(label: str, steps: int) -> Iterator[Callable[[], None]]:
        task, opened = bars.add_task(printable(label), total=steps, visible=False), time.monotonic()

        def advance() -> None:
            is_slow = time.monotonic() - opened > _PATIENCE
            bars.update(task, advance=1, visible=is_slow)
            if is_slow:
                bars.start()

        try:
            yield advance
        finally:
            bars.remove_task(task)
            if bars.live.is_started and not bars.tasks:
                bars.stop()

    return bar
