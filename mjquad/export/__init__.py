"""Baselines as C and ONNX, traced from the source that the simulator flies."""
