"""What every command shares: grouped options, one-line errors, and stopping on a signal."""

import dataclasses
import functools
import inspect
import signal
import sys
from collections.abc import Callable
from threading import Event
from typing import Annotated, Any

from typer import Option

from sparsecam.process import USER_ERRORS, describe, prepare_process
from trt_engines.backend import Backend

BackendOption = Annotated[Backend, Option(help="What runs the networks; auto takes the best.")]
INTERRUPTED = 130


def option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Offers the fields of each dataclass parameter as options, so commands can share them."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: p.annotation
        for name, p in parameters.items()
        if dataclasses.is_dataclass(p.annotation)
    }

    @functools.wraps(command)
    def grouped(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{f.name: values.pop(f.name) for f in dataclasses.fields(group)})
        command(**values)

    flat = [parameter for name, parameter in parameters.items() if name not in groups]
    for group in groups.values():
        flat += inspect.signature(group).parameters.values()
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


def enter(app: Callable[[], object]) -> None:
    prepare_process()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that partial files are removed
    try:
        app()
    except USER_ERRORS as error:
        sys.exit(f"sparsecam: {describe(error)}")
