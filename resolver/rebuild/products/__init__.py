"""What is linked: the user's own client, or TensorFlow's C API."""
