"""Code that runs in Python TensorFlow's process, under the rules of `reference.worker`."""
