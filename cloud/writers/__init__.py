"""Where pictures go: MP4, Y4M and PNG files, with or without boxes drawn on them."""

from cloud.writers.boxes import draw_boxes
from cloud.writers.mp4 import Mp4Writer
from cloud.writers.png import PngWriter
from cloud.writers.y4m import Y4mWriter

__all__ = ["Mp4Writer", "PngWriter", "Y4mWriter", "draw_boxes"]
