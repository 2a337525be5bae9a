"""The large public models that the `precise` preset asks, on onnxruntime."""
