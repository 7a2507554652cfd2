"""Models: reading every format, and listing what their nodes need."""

from resolver.model.collect import read_needs
from resolver.model.needs import ModelInfo, Need, Needs, NodeRef
from resolver.model.workload import Workload

__all__ = ["ModelInfo", "Need", "Needs", "NodeRef", "Workload", "read_needs"]
