"""Where TensorFlow's core comes from. Each core is one file, and `choice` picks among them."""
