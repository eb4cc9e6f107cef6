"""A network is written as an ONNX graph and run there, which needs no TensorFlow."""
