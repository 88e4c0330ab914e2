"""Errors that a user can act on. Entry points print them as one line, without a traceback."""


class SparsecamError(Exception):
    """Says what was expected, what arrived and, where it helps, what to do next."""


class ProtocolError(SparsecamError):
    """A message or a stored chunk breaks the format."""
