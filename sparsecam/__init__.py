"""What needs both ends: the commands, `run`, and measures of quality."""

from pathlib import Path

DEMO_CLIP = Path(__file__).with_name("demo.mp4")
