"""Data, losses, training loops and ONNX export."""
