"""The integer model as C sources, or as an ONNX graph."""
