"""Code that runs in the interpreter whose TensorFlow is asked about."""
