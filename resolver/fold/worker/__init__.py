"""The part of folding that runs in TensorFlow's interpreter, which may be Python 3.7.

`main` reads a `graph_file` or a `saved_model`, changes it, writes it, and leaves `checking` to run
both. To fold, `values` computes the nodes that `purity` allows, and `rewrite` puts the results in.
`optimizer` does that and more.
"""
