"""Results on the terminal. Users' text is never markup, and never holds a control character."""

import json
import sys
from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from alerter.core.text import plain


def say(*lines: str) -> None:
    """Prints lines, without the control characters that a terminal would act on."""
    for line in lines or [""]:
        print(plain(line))


def print_json(value: object) -> None:
    """Prints a command's result as JSON."""
    json.dump(value, sys.stdout, indent=1)
    print()


def table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """A line for each row, so that grep works. A header that starts with > aligns right."""
    lines = [[name.lstrip(">") for name in header], *([plain(str(c)) for c in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        cells = (
            gap + cell if name.startswith(">") else cell + gap
            for name, cell, gap in zip(header, line, gaps, strict=True)
        )
        print((indent + "  ".join(cells)).rstrip())


def progress_bar() -> Progress:
    """A progress bar on standard error, which is gone when it is done."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
        refresh_per_second=2,
    )
