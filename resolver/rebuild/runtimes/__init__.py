"""Where TensorFlow's core comes from: the user's `workspace`, a `wheel`, or a `static` build."""
