"""Kernels that are not in TensorFlow's tree: the user's custom ops, and ours for XLA's ops."""
