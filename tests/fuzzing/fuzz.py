"""`python -m tests.fuzzing.fuzz TARGET CORPUS [libFuzzer's options]`"""

import inspect
import logging
import sys
from pathlib import Path

import atheris

# Not the modules with numba kernels, which it could not compile once instrumented.
_WATCHED = [
    *("protocol.messages", "protocol.chunks", "protocol.delivery", "protocol.pictures"),
    *("protocol.codec.state", "protocol.codec.layout"),
    *("protocol.codec.payloads", "protocol.sensing.operators"),
    *("cloud.intake", "cloud.check", "cloud.store", "edge.spool", "edge.spool_file"),
]


def main():
    from tests.fuzzing.targets import TARGETS, seeds

    for name, module in list(sys.modules.items()):
        if name.startswith(tuple(_WATCHED)):
            _instrument(module)
    logging.disable()
    target, corpus = TARGETS[sys.argv.pop(1)], Path(sys.argv[1])
    for number, seed in enumerate(seeds(target)):
        (corpus / f"seed-{number}").write_bytes(seed)
    atheris.Setup(sys.argv, target)
    atheris.Fuzz()


def _instrument(owner):
    home = getattr(owner, "__module__", owner.__name__)
    for member in vars(owner).values():
        if getattr(member, "__module__", None) == home:
            if inspect.isfunction(member):
                atheris.instrument_func(member)
            elif inspect.isclass(member):
                _instrument(member)


if __name__ == "__main__":
    main()
