"""How much work each sender may ask of the cloud, so that a flood cannot stall the others."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

# A message costs one unit, and more for what it brings.
UNITS_PER_S = 1000
SAVED_UNITS = 2000
BYTES_PER_UNIT = 32_000
OBJECTS_PER_UNIT = 20
STATUS_UNITS = 20
NEW_RECORDING_UNITS = REFUSAL_UNITS = 100
_FORGET_EVERY_S = 60.0


@dataclass
class _Account:
    units: float
    at_s: float
    told_at_s: float = -1e9


class Allowances:
    """A sender may overdraw, as a cost is known only afterwards, and then waits."""

    def __init__(self) -> None:
        self._accounts: dict[Hashable, _Account] = {}
        self._tidied_at_s = 0.0

    def admits(self, sender: Hashable, now_s: float) -> bool:
        if now_s - self._tidied_at_s > _FORGET_EVERY_S:
            self._tidied_at_s = now_s
            self._accounts = {
                name: account
                for name, account in self._accounts.items()
                if now_s - account.at_s < _FORGET_EVERY_S
            }
        account = self._accounts.setdefault(sender, _Account(SAVED_UNITS, now_s))
        account.units = min(SAVED_UNITS, account.units + (now_s - account.at_s) * UNITS_PER_S)
        account.at_s = now_s
        return account.units > 0

    def charge(self, sender: Hashable, units: float) -> None:
        self._accounts[sender].units -= units

    def should_tell(self, sender: Hashable, now_s: float) -> bool:
        """A sender that is turned away hears so once a second."""
        account = self._accounts[sender]
        if due := now_s - account.told_at_s >= 1:
            account.told_at_s = now_s
        return due
