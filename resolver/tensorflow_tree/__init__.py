"""Finding things in a TensorFlow source tree, and in an installed wheel."""
