"""Code that runs in a child process, started by `resolver.host.processes`.

The interpreter may be an old one that lacks `resolver`'s dependencies, so these modules keep to
Python 3.7, and import nothing but each other, TensorFlow and NumPy. `tensors` and
`comparison` need no TensorFlow, and the main process uses them too.
"""
