"""Options from a TOML file and from the environment, turned into arguments ahead of the typed ones.

So the command line's own parser checks and converts every value, wherever it came from.
"""

from __future__ import annotations

import difflib
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge.text_files import read_text
from protocol.errors import SparsecamError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

COMMANDS = ("run", "edge", "cloud", "view", "export", "check")
CAMERAS = "cameras"
MODES = ("quality", "bitrate", "cr", "rate")
MAX_FILE_BYTES = 1 << 20
_PATHS = (
    "store",
    "spool",
    "keys",
    "weights",
    "operator",
    "detector",
    "class-names",
    "source",
    "token-file",
    "video",
    "frames",
    "detections",
)
_NO_PATH = re.compile(r"none$|[a-z][a-z0-9+]+:", re.IGNORECASE)
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SWITCH_WORDS = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(
    ("0", "false", "no", "off"), False
)

Settings = dict[str, Any]  # by the option's name, without its dashes
Options = Mapping[str, Any]  # a command's parameters, by the same names


@dataclass(frozen=True)
class Configured:
    """`cameras` are the file's, if an edge is to run them all. Else `arguments` are final."""

    arguments: list[str]
    cameras: tuple[str, ...] = ()


def _options(command: Any) -> Options:
    return {p.opts[0][2:]: p for p in command.params if p.opts[0].startswith("--")}


def _typed(arguments: Sequence[str], options: Options) -> Settings:
    """The options among `arguments`, with their last values."""
    names = {flag: name for name, p in options.items() for flag in (*p.opts, *p.secondary_opts)}
    typed: Settings = {}
    words = iter(arguments)
    for word in words:
        flag, equals, value = word.partition("=")
        if name := names.get(flag):
            typed[name] = True if options[name].is_flag else value if equals else next(words, "")
    return typed


def _read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise SparsecamError(f"{path} is over 1 MiB, which no settings file is")
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise SparsecamError(f"{path} is not valid TOML: {error}") from error


def _table(path: Path, place: str, table: object, known: Sequence[str]) -> Settings:
    if not isinstance(table, dict):
        raise SparsecamError(f"{path}: {place} must be a table, written as {place}")
    settings = {}
    for key, value in table.items():
        if (name := key.replace("_", "-")) not in known or isinstance(value, dict):
            near = difflib.get_close_matches(name, [*known, *COMMANDS, CAMERAS], 1)
            hint = f"; did you mean {near[0]}?" if near and near != [name] else ""
            raise SparsecamError(f"{path}: {place} has no setting {key!r}{hint}")
        settings[name] = ",".join(map(str, value)) if isinstance(value, list) else value
    return settings


def _resolved(path: Path, name: str, value: object) -> object:
    """Fills in variables, and takes a path from the file's own folder."""

    def variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise SparsecamError(f"{path}: {name} needs the environment variable {match[1]}")
        return os.environ[match[1]]

    if not isinstance(value, str):
        return value
    value = _VARIABLE.sub(variable, value)
    if name in _PATHS and not _NO_PATH.match(value):
        return path.parent / os.path.expanduser(value)  # noqa: PTH111 (pathlib's raises)
    return value


def _file_layers(
    path: Path, commands: Mapping[str, Options], command: str
) -> tuple[list[Settings], dict[str, Settings]]:
    """The top level and the command's table, then each camera's. The whole file is checked."""
    data = _read(path)
    tables = {n: _table(path, f"[{n}]", data.pop(n, {}), list(o)) for n, o in commands.items()}
    listed = data.pop(CAMERAS, {})
    if not isinstance(listed, dict):
        raise SparsecamError(f"{path}: write each camera as a table, [{CAMERAS}.NAME]")
    of_camera = [name for name in commands["edge"] if name != "camera"]
    cameras = {n: _table(path, f"[{CAMERAS}.{n}]", table, of_camera) for n, table in listed.items()}
    top = _table(path, "the top level", data, [name for o in commands.values() for name in o])
    return [{k: v for k, v in top.items() if k in commands[command]}, tables[command]], cameras


def _from_environment(options: Options) -> Settings:
    values = {
        name: os.environ.get(f"SPARSECAM_{name.upper().replace('-', '_')}") for name in options
    }
    return {name: value for name, value in values.items() if value}


def _merged(layers: Sequence[Settings]) -> Settings:
    """Later layers win, and a mode in one replaces any other mode below it."""
    merged: Settings = {}
    for layer in layers:
        if layer.keys() & MODES:
            merged = {name: value for name, value in merged.items() if name not in MODES}
        merged |= layer
    return merged


def _arguments(name: str, value: object, option: Any) -> list[str]:
    if not option.is_flag:
        return [f"--{name}={value}"]
    if (is_on := _SWITCH_WORDS.get(str(value).lower())) is None:
        raise SparsecamError(f"the setting {name} is true or false, not {value!r}")
    return list(option.opts[:1] if is_on else option.secondary_opts[:1])


def configure(group: Any, arguments: Sequence[str]) -> Configured:
    """`group` is the whole command line, as Typer builds it; `arguments` were typed."""
    if not arguments or arguments[0] not in COMMANDS or "--help" in arguments:
        return Configured(list(arguments))
    command, *rest = arguments
    commands = {name: _options(each) for name, each in group.commands.items() if name in COMMANDS}
    options = commands[command]
    typed = _typed(rest, options)
    layers = [_from_environment(options), typed]
    if config := _merged(layers).get("config"):
        of_file, cameras = _file_layers(Path(config), commands, command)
        if command in ("edge", "run") and cameras:
            camera = _merged([*of_file, *layers]).get("camera")
            if camera is None and len(cameras) > 1:
                if command == "run" or "source" in _merged(layers):
                    raise SparsecamError(f"{config} has several cameras: choose one with --camera")
                return Configured(list(arguments), tuple(cameras))
            camera = next(iter(cameras)) if camera is None else camera
            if camera not in cameras:
                raise SparsecamError(f"{config} has no camera {camera!r}, only {list(cameras)}")
            own = {name: value for name, value in cameras[camera].items() if name in options}
            of_file.append(own | {"camera": camera})
        overridden = _merged(layers)
        layers[:0] = [
            {
                k: _resolved(Path(config), k, v)
                for k, v in _merged(of_file).items()
                if k not in overridden
            }
        ]
    settings = {name: value for name, value in _merged(layers).items() if name not in typed}
    added = [word for n, value in settings.items() for word in _arguments(n, value, options[n])]
    return Configured([command, *added, *rest])
