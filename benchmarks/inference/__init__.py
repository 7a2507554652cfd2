"""Full-size models in resolver's library, stock libtensorflow, LiteRT and ONNX Runtime."""
