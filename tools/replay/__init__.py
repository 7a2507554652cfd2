"""Replays the kernel calls of TensorFlow's own tests in a library that resolver builds.

`recording` runs the tests in the wheel, and `cases` makes small graphs of what they executed.
`replaying` runs those through a library's C API, and `judging` compares ours with the wheel's.
"""
