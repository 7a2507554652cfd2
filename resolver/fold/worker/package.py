"""Replacing the graph in a memory-mapped package (`.pbmm`), and leaving its weights mapped."""

from __future__ import annotations

import struct
from typing import Any

from tensorflow.core.framework import graph_pb2
from tensorflow.core.util.memmapped_file_system_pb2 import MemmappedFileSystemDirectory

from resolver.reference.worker.loading import regions_of

_GRAPH = "memmapped_package://."
_ALIGNMENT = 64


def graph_in(package: bytes) -> Any:
    return graph_pb2.GraphDef.FromString(regions_of(package)[_GRAPH])


def with_graph(package: bytes, graph: Any) -> bytes:
    """A package of `graph`, and of those regions of `package` that it refers to."""
    mapped = [node for node in graph.node if node.op == "ImmutableConst"]
    used = {node.attr["memory_region_name"].s.decode() for node in mapped}
    regions = {name: data for name, data in regions_of(package).items() if name in used}
    regions[_GRAPH] = graph.SerializeToString(deterministic=True)
    content = bytearray()
    directory = MemmappedFileSystemDirectory()
    for name, data in regions.items():
        content += bytes(-len(content) % _ALIGNMENT)
        directory.element.add(name=name, offset=len(content), length=len(data))
        content += data
    return bytes(content + directory.SerializeToString() + struct.pack("<Q", len(content)))
