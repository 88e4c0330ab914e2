"""`doctor` and `engines build`."""

from typing import Annotated

from typer import Argument, Typer

from protocol.errors import SparsecamError
from sparsecam.commands.entry import BackendOption
from trt_engines.backend import Backend

engines = Typer(help="TensorRT engines.", no_args_is_help=True)


def doctor() -> None:
    """Say what this machine can run, and how to fix what it cannot."""
    from sparsecam.doctor import description, findings

    print(description())
    found = list(findings())
    for subject, problem, _ in found:
        print(f"{subject:<13}{'usable' if problem is None else f'not usable: {problem}'}")
    if broken := [finding.subject for finding in found if finding.essential and finding.problem]:
        raise SparsecamError(f"mend these before anything else: {', '.join(broken)}")


@engines.command()
def build(
    source: Annotated[str, Argument(help="A clip or a picture of the camera's size.")],
    backend: BackendOption = Backend.tensorrt,
) -> None:
    """Build and check the engines for one picture size now, so that the first run starts fast."""
    from sparsecam.warm_up import warm_up

    warm_up(source, backend)
    print(f"The codec and both networks are ready for {source} on {backend.value}.")
