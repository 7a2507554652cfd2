"""Compiling many files as one, so that their common headers are parsed and instantiated once."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from resolver.text.rendering import render

# The files of a line each keep the same name to themselves, so no two can be in one batch.
_CLASHING = """
    charconv_parse.cc strings/numbers.cc
    descriptor.pb.cc plugin.pb.cc
    dynamic_message.cc generated_message_reflection.cc
    extension_set.cc extension_set_heavy.cc
    dfa.cc nfa.cc onepass.cc prefilter.cc prefilter_tree.cc
    time/format.cc time/time.cc
    time_zone_fixed.cc time_zone_format.cc time_zone_posix.cc
    direct_session.cc executor.cc single_threaded_executor.cc
    executor.cc propagator_debug_utils.cc
    colocation_graph.cc node_def_util.cc
    collective.cc copy_tensor.cc
    executor_factory.cc session_factory.cc
    common_runtime/function.cc inline_function_utils.cc shape_refiner.cc
    common_runtime/function.cc function_utils.cc gradients.cc inline_function_utils.cc
    common_runtime/function.cc common_runtime/memory_types.cc
    function_utils.cc inline_function_utils.cc common_runtime/memory_types.cc
    function_utils.cc placer_inspection_required_ops_utils.cc
    graph_constructor.cc graph_partition.cc
    graph_constructor.cc node_def_util.cc
    graph_view.cc immutable_executor_state.cc
    dump_graph.cc placer.cc
    file_system_helper.cc single_threaded_cpu_device.cc
    full_type_util.cc op_def_util.cc
    node_def_util.cc platform/status.cc
    device_name_utils.cc str_util.cc
"""
_RIVALS = [tuple(f"/{name}" for name in line.split()) for line in _CLASHING.splitlines()]
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(if|endif|define)[a-z]*[ \t]*(\w*)", re.MULTILINE)


@dataclass(frozen=True)
class Batch:
    name: str
    sources: tuple[str, ...]

    @property
    def file(self) -> str:
        return f"batches/{self.name}.cc"


def batches(name: str, sources: Iterable[str], size: int) -> list[Batch]:
    """Batches of about equal length, of at most `size` files that lie next to each other."""
    ordered = sorted(sources)
    groups: list[list[str]] = [[] for _ in range(math.ceil(len(ordered) / size))]
    count = len(groups)
    for position, source in enumerate(ordered):
        place = position * count // len(ordered)
        suitable = (group for group in groups[place:] + groups if not _clashes(source, group))
        if (group := next(suitable, None)) is None:
            groups.append(group := [])
        group.append(source)
    return [
        Batch(f"{name}-{number}", tuple(group))
        for number, group in enumerate(filter(None, groups), 1)
    ]


def _clashes(source: str, group: Collection[str]) -> bool:
    lines = (names for names in _RIVALS if source.endswith(names))
    return any(other.endswith(names) for names in lines for other in group)


def batch_text(sources: Sequence[str], read: Callable[[str], str]) -> str:
    """C++ that includes each file, and keeps its macros from the others."""
    members = [
        {
            "source": source,
            "macros": _own_macros(text),
            "leaves_protobuf_macros": text.count("/port_def.inc") > text.count("/port_undef.inc"),
        }
        for source, text in zip(sources, map(read, sources), strict=True)
    ]
    return render("rebuild/batch.cc.j2", members=members)


def _own_macros(text: str) -> list[str]:
    """Those that a file always defines. One under a condition may be a system header's as well."""
    names, depth = set(), 0
    for directive, name in _DIRECTIVE.findall(text):
        depth += (directive == "if") - (directive == "endif")
        if directive == "define" and depth == 0:
            names.add(name)
    return sorted(names)
