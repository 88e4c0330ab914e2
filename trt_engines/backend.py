"""The names of the back ends."""

from enum import Enum


class Backend(str, Enum):
    auto = "auto"
    tensorrt = "tensorrt"
    torch = "torch"
    onnxruntime = "onnxruntime"

    def __str__(self) -> str:
        return self.value
