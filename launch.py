"""The sparsecam command line. It mounts the packages' commands."""

import typer

from benchmarks.commands import bench
from sparsecam.commands import exporting, keys, machine, pipeline, serving, stores, viewing
from sparsecam.commands.entry import enter
from training import commands as training

app = typer.Typer(
    name="sparsecam",
    help="Detections and recoverable video from cameras behind thin links.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    pipeline.run,
    pipeline.edge,
    serving.cloud,
    viewing.view,
    exporting.export,
    stores.check,
    bench,
    machine.doctor,
):
    app.command()(command)
app.add_typer(training.app, name="train")
app.add_typer(machine.engines, name="engines")
app.add_typer(keys.app, name="keys")


def main() -> None:
    enter(app)


if __name__ == "__main__":
    main()
