"""`doctor` and `engines build`."""

from typing import Annotated

from typer import Argument, Typer

from sparsecam.commands.entry import BackendOption
from trt_engines.backend import Backend

engines = Typer(help="TensorRT engines.", no_args_is_help=True)


def doctor() -> None:
    """Say which back ends this machine can run, and how to fix those that it cannot."""
    from trt_engines.selection import backend_problems

    for backend, problem in backend_problems().items():
        print(f"{backend.value:<13}{'usable' if problem is None else f'not usable: {problem}'}")


@engines.command()
def build(
    source: Annotated[str, Argument(help="A clip or a picture of the camera's size.")],
    backend: BackendOption = Backend.tensorrt,
) -> None:
    """Build and check the engines for one picture size now, so that the first run starts fast."""
    from sparsecam.warm_up import warm_up

    warm_up(source, backend)
    print(f"The codec and both networks are ready for {source} on {backend.value}.")
