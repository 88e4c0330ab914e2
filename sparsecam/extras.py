"""Whether an optional part of the installation is there. Nothing is imported to find out."""

from importlib.util import find_spec

_MODULES = {
    "train": ("torch", "safetensors", "huggingface_hub", "pycocotools"),
    "dask": ("distributed",),
}


def has_extra(name: str) -> bool:
    return all(map(find_spec, _MODULES[name]))
