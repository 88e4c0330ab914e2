"""Trains CCN-YOLO."""
