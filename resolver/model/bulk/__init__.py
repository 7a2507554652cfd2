"""Reading and querying very many nodes with NumPy, so that Python spends no time on each.

`scanning` finds the nodes in a file, `decoding` splits them into columns, and `table` answers
questions about the columns. NumPy takes as long to load as a small model takes to resolve, so this
package is imported only for a graph that is large enough to gain.

Only nodes as TensorFlow writes them are read here. Anything else, damage included, is left to the
reader that takes one node at a time, which alone decides what is an error.
"""
