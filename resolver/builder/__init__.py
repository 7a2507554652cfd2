"""Builds a library from a plan, verifies it and reports its size.

`entry_points` turns a caller's options into a `request.Request`, and `pipeline` runs it.
`existing` verifies a library that was built earlier.

products/   what is linked and delivered: a client's own library, or the C API
cores/      where TensorFlow's core comes from: `static`, `wheel` or `workspace`
toolchain/  the platforms, and a compiler and an emulator for each
compile/    the generated Bazel workspace: which files are compiled, and what is left out of each
tf_2_14/    all that the builder knows about the source tree of TensorFlow 2.14
verify/     checks a library against the plan and against Python TensorFlow's results
report/     the size report
"""
