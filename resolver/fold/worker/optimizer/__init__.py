"""What Grappler would do in every session, done once, for TensorFlow's plain CPU kernels.

`passes` gives the order. Each pass edits a `draft`: the top level, or a function opened as a graph.
"""
