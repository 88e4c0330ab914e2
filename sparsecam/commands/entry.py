"""What every command shares: grouped options, one-line errors, and stopping on a signal."""

import dataclasses
import functools
import inspect
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from threading import Event
from typing import Annotated, Any

from typer import Option, Typer
from typer.main import get_command

from sparsecam.commands.settings import configure
from sparsecam.process import USER_ERRORS, describe, prepare_process
from trt_engines.backend import Backend

BackendOption = Annotated[Backend, Option(help="What runs the networks; auto takes the best.")]
_Config = Annotated[Path | None, Option(metavar="F.toml", help="Settings. Flags override them.")]
INTERRUPTED = 130


def option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Offers the fields of each dataclass parameter as options, so commands can share them.

    The command also gets `--config`, which `enter` has already dealt with when it runs.
    """
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: p.annotation
        for name, p in parameters.items()
        if dataclasses.is_dataclass(p.annotation)
    }

    @functools.wraps(command)
    def grouped(config: Path | None, **values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{f.name: values.pop(f.name) for f in dataclasses.fields(group)})
        command(**values)

    flat = [parameter for name, parameter in parameters.items() if name not in groups]
    for group in groups.values():
        flat += inspect.signature(group).parameters.values()
    flat.append(
        inspect.Parameter(
            "config", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_Config
        )
    )
    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    grouped.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    grouped.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return grouped


def stop_on_signal() -> Event:
    """SIGINT and SIGTERM set the event, so that work ends in order and nothing is lost."""
    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop


def _call(command: Any, name: str, arguments: list[str]) -> None:
    """Goes straight to the command. Parsing for its groups would load pydantic even for --help."""
    if arguments and (inner := getattr(command, "commands", {}).get(arguments[0])):
        _call(inner, f"{name} {arguments[0]}", arguments[1:])
    else:
        command(arguments, prog_name=name)


def enter(app: Typer) -> None:
    prepare_process()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that partial files are removed
    try:
        group = get_command(app)
        configured = configure(group, sys.argv[1:])
        if configured.cameras:
            from sparsecam.commands.cameras import run_cameras

            stop = stop_on_signal()
            code = run_cameras(configured.arguments, configured.cameras, stop)
            sys.exit(INTERRUPTED if stop.is_set() else code)
        _call(group, Path(sys.argv[0]).name, configured.arguments)
    except USER_ERRORS as error:
        sys.exit(f"sparsecam: {describe(error)}")
