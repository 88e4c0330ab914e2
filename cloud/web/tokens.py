"""Where the token comes from. No message ever holds it."""

from __future__ import annotations

import logging
import os
import re
import secrets
from functools import partial
from pathlib import Path

from cloud.web.options import TOKEN_VARIABLE
from protocol.errors import SparsecamError
from protocol.link import require_private

log = logging.getLogger(__name__)

_TOKEN = re.compile(r"[!-~]{16,512}")


def read_token(file: Path | None) -> str | None:
    token = _from_file(file) if file else os.environ.get(TOKEN_VARIABLE)
    if token is None:
        return None
    if not _TOKEN.fullmatch(token := token.strip()):
        raise SparsecamError(
            f"{file or TOKEN_VARIABLE} must hold just a token: 16 to 512 ASCII characters "
            "with no spaces"
        )
    return token


def _from_file(file: Path) -> str:
    if not file.exists():
        with open(file, "x", opener=partial(os.open, mode=0o600)) as new:
            new.write(f"{secrets.token_urlsafe(32)}\n")
        log.info("wrote a new token to %s", file)
    require_private(file, "a token")
    with file.open(encoding="utf-8-sig", errors="replace") as text:
        return text.read(4096)
