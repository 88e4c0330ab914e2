"""Joins the calls that threads make at the same time into one batch, which a GPU is faster at."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from threading import Lock

import torch
from torch import Tensor

MAX_BATCH_VALUES = 1 << 23  # in the first input: four frames of 1080p

Batchwise = Callable[..., Sequence[Tensor]]
_Call = tuple[Sequence[Tensor], Future[list[Tensor]]]


def batched(function: Batchwise) -> Batchwise:
    """Every tensor's first axis is the batch. No call waits for company.

    Calls take turns, and whoever has the turn also serves those of its shapes that have queued up.
    """
    turn = Lock()
    queued: list[_Call] = []

    def serve() -> None:
        shapes = [tensor.shape for tensor in queued[0][0]]
        room = max(1, MAX_BATCH_VALUES // shapes[0].numel())
        alike = [i for i, call in enumerate(queued[:]) if [t.shape for t in call[0]] == shapes]
        inputs, answers = zip(*(queued.pop(i) for i in reversed(alike[:room])), strict=True)
        try:
            outputs = function(*map(torch.cat, zip(*inputs, strict=True)))
        except Exception as error:
            for answer in answers:
                answer.set_exception(error)
            return
        for answer, *parts in zip(answers, *(o.chunk(len(answers)) for o in outputs), strict=True):
            answer.set_result(parts)

    def call(*tensors: Tensor) -> Sequence[Tensor]:
        answer: Future[list[Tensor]] = Future()
        queued.append((tensors, answer))
        with turn:
            while not answer.done():
                serve()
        return answer.result()

    return call
