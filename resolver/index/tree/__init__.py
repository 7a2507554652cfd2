"""Reading a TensorFlow source tree."""
