"""Reading and writing memory-mapped packages (`.pbmm`)."""

from __future__ import annotations

import struct
from typing import Any

import tensorflow
from tensorflow.core.framework import graph_pb2
from tensorflow.core.util.memmapped_file_system_pb2 import MemmappedFileSystemDirectory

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


def regions_of(package: bytes) -> dict[str, bytes]:
    """The parts of a memory-mapped package, by name."""
    (start,) = struct.unpack("<Q", package[-8:])
    directory = MemmappedFileSystemDirectory.FromString(package[start:-8])
    ends = [element.offset for element in directory.element[1:]] + [start]
    regions = {}
    for position, element in enumerate(directory.element):
        # Packages from before 1.14 state no lengths.
        end = element.offset + element.length if element.length else ends[position]
        regions[element.name] = package[element.offset : end]
    return regions


def with_embedded_weights(data: bytes) -> Any:
    """Python has no `MemmappedEnv`, so each `ImmutableConst` becomes the `Const` that it was."""
    regions = regions_of(data)
    graph = graph_pb2.GraphDef.FromString(regions[_GRAPH])
    for node in graph.node:
        if node.op == "ImmutableConst":
            tensor = node.attr["value"].tensor
            tensor.dtype = node.attr["dtype"].type
            tensor.tensor_shape.CopyFrom(node.attr["shape"].shape)
            count = tensorflow.TensorShape(tensor.tensor_shape).num_elements()
            region = regions[node.attr["memory_region_name"].s.decode()]
            tensor.tensor_content = region[: count * tensorflow.as_dtype(tensor.dtype).size]
            node.op = "Const"
            del node.attr["shape"], node.attr["memory_region_name"]
    return graph
