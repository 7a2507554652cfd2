"""The part of folding that runs in TensorFlow's interpreter, which may be Python 3.7.

`main` reads a model, changes it, writes it, and has `checking` compare it with the original.
To fold, `constants` computes the nodes that `purity` allows, and `rewrite` stores the results.
`optimizer` also inlines, freezes and fuses.
"""
