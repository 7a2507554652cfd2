"""Reads models in every supported format, and lists the ops and dtypes that they need.

`reader` turns a file into graphs, without their weights. `workload` and `calls` decide which nodes
run, and `grouping` groups those nodes into needs. `collect.read_needs` drives these steps.
"""

from resolver.model.collect import read_needs
from resolver.model.needs import ModelInfo, Need, Needs, NodeRef
from resolver.model.workload import Workload

__all__ = ["ModelInfo", "Need", "Needs", "NodeRef", "Workload", "read_needs"]
