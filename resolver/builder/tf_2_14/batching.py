"""Groups the files of the core and its libraries into batches, for a unity build."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from resolver.builder.compile.batches import batch_text

LIBRARY_BATCH = 50
"""How many files of a third-party library are compiled as one."""

# The files on each line define the same file-local name, so no two of them can share a batch.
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
_CLASHES = [tuple(f"/{name}" for name in line.split()) for line in _CLASHING.splitlines()]


@dataclass(frozen=True)
class Batch:
    name: str
    sources: tuple[str, ...]

    @property
    def file(self) -> str:
        return f"batches/{self.name}.cc"

    def text(self, folder: Path) -> str:
        """The C++ file that includes the sources, which are in `folder`."""
        return batch_text(self.sources, lambda path: (folder / path).read_text(errors="replace"))


def batches(name: str, sources: Iterable[str], size: int) -> list[Batch]:
    """Batches of about equal length, each of at most `size` files with neighbouring paths."""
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
    lines = (names for names in _CLASHES if source.endswith(names))
    return any(other.endswith(names) for names in lines for other in group)
