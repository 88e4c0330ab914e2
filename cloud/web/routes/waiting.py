"""Waits for a workshop without holding a thread."""

import asyncio
import time
from collections.abc import Callable, Hashable

from fastapi import Request

from cloud.web.workshop import Job, Steps, Tools, Workshop

POLL_S = 0.025


async def attend(
    request: Request,
    workshop: Workshop,
    key: Hashable,
    make: Callable[[Tools], Steps],
    patience_s: float = float("inf"),
) -> Job:
    """The job, which has no outcome yet if the client or its patience ran out. Raises its error."""
    deadline_s = time.monotonic() + patience_s
    while (job := workshop.ask(key, make)).outcome is None:
        if time.monotonic() > deadline_s or await request.is_disconnected():
            break
        await asyncio.sleep(POLL_S)
    if isinstance(job.outcome, Exception):
        raise job.outcome.with_traceback(None)
    return job
