"""The settings that follow a device's name, as in `csi://0?width=1920&height=1080`."""

from __future__ import annotations

import re

from protocol.errors import SparsecamError

_NUMBER = "[1-9][0-9]{0,4}"
_VALUES = {
    "width": (_NUMBER, "PIXELS"),
    "height": (_NUMBER, "PIXELS"),
    "fps": (_NUMBER, "RATE"),
    "flip": ("[0-7]", "0..7"),
    "format": ("[a-z0-9_]+", "NAME"),
}


def device_settings(query: str, *known: str) -> dict[str, str]:
    settings = {}
    for setting in filter(None, query.split("&")):
        key, _, value = setting.partition("=")
        if key not in known or not re.fullmatch(_VALUES[key][0], value):
            expected = "&".join(f"{name}={_VALUES[name][1]}" for name in known)
            raise SparsecamError(f"this camera has no setting {setting}: it takes ?{expected}")
        settings[key] = value
    if ("width" in settings) != ("height" in settings):
        raise SparsecamError("give the camera both a width and a height, or neither")
    return settings
