"""What runs one of mmlt's own networks: PyTorch, or onnxruntime."""
