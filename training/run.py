"""A time-boxed training run that resumes from its own folder."""

from __future__ import annotations

import json
import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from protocol.errors import SparsecamError

log = logging.getLogger(__name__)

SAVE_EVERY_S = 60.0
CHECKPOINT = "checkpoint.pt"


def best_device() -> torch.device:
    # Decayed weights and gradients become denormal, which is many times slower on a CPU.
    torch.set_flush_denormal(True)
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def claim_folder(folder: Path, **purpose: object) -> None:
    """Refuses a folder whose checkpoint came from other data or options, and would be resumed."""
    text = json.dumps(purpose, default=lambda path: str(Path(path).resolve()))
    note = folder / "run.json"
    if (folder / CHECKPOINT).exists() and note.exists() and note.read_text() != text:
        raise SparsecamError(f"{folder} holds another run, of {note.read_text()}: change --out")
    folder.mkdir(parents=True, exist_ok=True)
    note.write_text(text)


@dataclass(frozen=True)
class Budget:
    """By the clock, a run ends on time and annealed on any hardware. By steps, runs compare."""

    minutes: float
    steps: int | None = None  # takes the place of the minutes

    def spent(self, step: int, elapsed_s: float) -> float:
        return step / self.steps if self.steps else elapsed_s / (60 * self.minutes)


class Run:
    """Spends a `budget` of training across restarts, and keeps `parts` in a checkpoint.

    `parts` are objects with `state_dict` and `load_state_dict`.
    """

    def __init__(self, folder: Path, budget: Budget, parts: Mapping[str, Any]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._checkpoint = folder / CHECKPOINT
        self._history = folder / "history.jsonl"
        self._budget = budget
        self._parts = parts
        self._figures: dict[str, list[float]] = defaultdict(list)
        self.step = 0
        self.elapsed_s = 0.0
        if self._checkpoint.exists():
            saved = torch.load(self._checkpoint, map_location="cpu", weights_only=True)
            self.step, self.elapsed_s = saved["step"], saved["elapsed_s"]
            try:
                for name, part in parts.items():
                    part.load_state_dict(saved[name])
            except (KeyError, RuntimeError, ValueError) as error:
                raise SparsecamError(f"{folder} holds another model's run: change --out") from error
            if self._spent >= 1:
                log.warning("this run has spent its budget: raise that, or change --out")
            log.info("resuming at step %d, minute %.1f", self.step, self.elapsed_s / 60)

    @property
    def _spent(self) -> float:
        return self._budget.spent(self.step, self.elapsed_s)

    def steps(self) -> Iterator[float]:
        """Yields the share of the budget that is spent, once per step, until it is all spent."""
        started = time.monotonic() - self.elapsed_s
        saved_at = self.elapsed_s
        while self._spent < 1:
            yield self._spent
            self.step += 1
            self.elapsed_s = time.monotonic() - started
            if self.elapsed_s >= saved_at + SAVE_EVERY_S or self._spent >= 1:
                self._save()
                saved_at = self.elapsed_s

    def note(self, **figures: float) -> None:
        """Adds figures whose means go to the log and the history file at the next save."""
        for name, value in figures.items():
            self._figures[name].append(value)

    def _save(self) -> None:
        position = {"step": self.step, "elapsed_s": round(self.elapsed_s, 3)}
        partial = self._checkpoint.with_suffix(".partial")
        torch.save(position | {name: p.state_dict() for name, p in self._parts.items()}, partial)
        partial.replace(self._checkpoint)
        means = {name: round(fmean(values), 4) for name, values in sorted(self._figures.items())}
        self._figures.clear()
        line = json.dumps(position | means)
        with self._history.open("a") as history:
            print(line, file=history)
        log.info("%s", line)
