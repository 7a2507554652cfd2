"""The ops that Grappler's rewrites may put into a graph.

The rewrites are C++ code, which no index can read, so each is restated as a rule: one module for
each of `constant_folding.cc`, `arithmetic_optimizer.cc` and `remapper.cc`. Shapes are not known
here, so a rule says what a node may become, never what it will. `engine` applies the rules to the
nodes, and to the nodes that they make, until nothing new appears.
"""
