"""A libtensorflow with TensorFlow's C API, for programs that were linked to the official one."""
