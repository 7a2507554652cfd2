"""Modules that run in another Python, which has a TFLite interpreter and NumPy.

`replay` and what it imports must not import TensorFlow: they also run beside tflite-runtime.
"""
