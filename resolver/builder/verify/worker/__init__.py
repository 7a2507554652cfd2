"""Code that runs in a child process with TensorFlow, under the rules of `reference.worker`.

`protocol` needs no TensorFlow, and the main process uses it too.
"""
