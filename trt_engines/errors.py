"""The one error that this package raises for its users."""


class EngineError(Exception):
    """A network cannot be read or run. The message is one line, fit to show to a user."""


def one_line(error: BaseException) -> str:
    """A library's error text, flattened to fit inside an EngineError."""
    return " ".join(str(error).split()) or type(error).__name__
