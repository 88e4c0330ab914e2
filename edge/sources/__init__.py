"""Where pictures come from: cameras, video files, images and folders of images."""

from edge.sources.opening import open_source
from edge.sources.source import Source

__all__ = ["Source", "open_source"]
