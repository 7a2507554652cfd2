"""Predict the ops that Grappler, TensorFlow's graph optimizer, may add to a graph.

Grappler's rewrites are C++ code that the indexer cannot read, so each is restated as a rule in
`simplifier`, `arithmetic` or `remapper`. Shapes are unknown here, so a rule says what a node may
become, not what it will become. `engine` applies the rules until nothing new appears.
"""
