"""Progress bars. They go to standard error, which leaves standard output to results."""

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn


def progress_bars() -> Progress:
    console = Console(stderr=True, soft_wrap=True)
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    return Progress(*columns, console=console, refresh_per_second=4, redirect_stdout=False)
