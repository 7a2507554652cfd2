"""All that the builder knows about the source tree of TensorFlow 2.14.

`layout` finds the files of the core, and `core_package` makes a Bazel package of them, with the
options of `tuning`, the libraries of `third_party` and the `vector_kernels`. `c_api` lists the
files of the C API. The rest of the builder works with any release that has an index.
"""
