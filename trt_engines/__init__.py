"""Runs a network on the best back end: TensorRT, torch on CUDA or ONNX Runtime.

Start at `selection.open_runner`. Each of those libraries is imported only when it is first used.
"""
