"""Runs a network on the best back end: TensorRT, torch on CUDA or ONNX Runtime."""
