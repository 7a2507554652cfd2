"""The part of folding that runs in TensorFlow's interpreter, which may be Python 3.7.

`values` computes the nodes that `purity` allows, `rewrite` puts the results in, and `main` does so
for a graph and each of its functions, then has both graphs run.
"""
