"""Camera URLs as people type them, with passwords raw or encoded, and a name safe to show."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote_to_bytes

from protocol.errors import SparsecamError

_PLACE = re.compile(
    r"(?P<host>(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::(?P<port>[0-9]{1,5}))?)(?P<path>[/?].*)?"
)
_UNENCODED = re.compile("[@/?#]|%(?![0-9a-fA-F]{2})")
_PLAIN_IN_LOGIN = "!$&'()*,;=:"
_PLAIN_IN_PATH = _PLAIN_IN_LOGIN + "/?@%+[]"


@dataclass(frozen=True)
class CameraUrl:
    scheme: str
    host: str  # with the port, if one was given
    login: str = field(repr=False)  # user:password as typed, or empty
    path: str = field(repr=False)  # with the query

    @property
    def name(self) -> str:
        """Without the path too: some cameras take their password or token there."""
        return f"{self.scheme}://{self.host}"

    def spellings(self) -> list[str]:
        """For FFmpeg, the likelier first: a `%41` in a password may be an `A` or itself."""
        typed = self.login.encode(errors="surrogateescape")
        logins = list(dict.fromkeys([unquote_to_bytes(typed), typed]))
        if _UNENCODED.search(self.login.partition(":")[2]):
            logins.reverse()
        path = quote(self.path, _PLAIN_IN_PATH, errors="surrogateescape")
        scheme = self.scheme.partition("+")[0]
        return [
            f"{scheme}://{quote(login, _PLAIN_IN_LOGIN)}{'@' if login else ''}{self.host}{path}"
            for login in logins
        ]


def parse_url(scheme: str, rest: str) -> CameraUrl:
    """`rest` follows the `://`. No error repeats it, since any part might be the password."""
    readings = []
    for start in [0, *(at.end() for at in re.finditer("@", rest))]:
        login, place = rest[:start].removesuffix("@"), _PLACE.fullmatch(rest[start:])
        user = login.partition(":")[0]
        if place and 0 < int(place["port"] or 1) < 65_536 and not re.search("[/?#]", user):
            readings.append(CameraUrl(scheme, place["host"], login, place["path"] or ""))
    if not readings:
        raise SparsecamError(
            f"the source is a malformed URL: expected {scheme}://[USER:PASSWORD@]HOST[:PORT][/PATH]"
        )
    if len(readings) > 1:
        raise SparsecamError(
            "it is unclear where the password in the source's URL ends: "
            "write every @ as %40, except the one before the host"
        )
    return readings[0]
