"""Which files of a tree make up TensorFlow's core, in its mobile configuration."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from resolver.errors import InputError
from resolver.index import Index
from resolver.tensorflow_tree.sources import Sources

MOBILE = "//tensorflow/core:portable_tensorflow_lib_lite"
MOBILE_SOURCES = "//tensorflow/core:mobile_srcs"
PROTO_TEXT = "tensorflow/tools/proto_text/gen_proto_text_functions_lib.cc"

# What a session in C++ never reaches: the C and eager APIs, rewrites for other vendors' kernels,
# and tools. Kernels' helpers are compiled with the kernels, and the mutex is replaced.
_LEFT_OUT = re.compile(
    r"/c/|/eager/|/kernels/|layout_pass|/mkl_|test_util|quantize_training|stat_summarizer"
    r"|stats_calculator|command_line_flags|android_|/mutex\.cc"
)
# Mobile builds have no memory-mapped models, which DeepSpeech's clients load.
_ADDED = ("tensorflow/core/util/memmapped_file_system.cc",)
_NEEDED_BY_EVERY_SESSION = re.compile(
    r"^\s*(REGISTER_(LOCAL_DEVICE_FACTORY|FILE_SYSTEM|MEM_ALLOCATOR)"
    r"|(Session|Executor)Factory::Register)\(",
    re.MULTILINE,
)
_GENERATED_INCLUDE = re.compile(r'#include "((?:tensorflow|google)/[\w/]+)\.pb(_text)?\.h"')
_IMPORT = re.compile(r'^import (?:public )?"([^"]+)"', re.MULTILINE)
_KERNEL_FOLDERS = ("tensorflow/core/kernels", "tensorflow/core/ops", "tensorflow/core/data")


@dataclass(frozen=True)
class Core:
    """Paths in the tree, each list sorted."""

    roots: list[str]
    """They register what every session needs, so they are linked though nothing calls them."""
    on_demand: list[str]
    """The linker takes those that something refers to."""
    passes: list[str]
    """They register a rewrite of graphs, such as the lowering of `If` and `While`."""
    collectives: list[str]
    registering: list[str]
    """They register kernels, so they are compiled for each model, under its selection."""
    headers: list[str]
    protos: list[str]
    """Those that start with `google/` are protobuf's own."""
    text_protos: list[str]
    """The messages that also need a generated parser for their text form."""


def find_core(sources: Sources, index: Index, protobuf: Path) -> Core:
    mobile = index.target(MOBILE_SOURCES)
    if mobile is None or not mobile.srcs:
        raise InputError(
            f"{sources.tree}: has no {MOBILE_SOURCES}, from which the static runtime is built",
            "Use --runtime wheel or --runtime workspace with this tree.",
        )
    listed = {*mobile.srcs, *_ADDED, *(s for rule in index.closure([MOBILE]) for s in rule.srcs)}
    files = sorted(path for path in listed if not _LEFT_OUT.search(path) and sources.text(path))
    compiled = [path for path in files if path.endswith(".cc")]
    reached = sources.reach([*files, PROTO_TEXT], lambda sought: True)
    headers = sorted({*reached.values(), *(path for path in files if path.endswith(".h"))})

    def take(wanted: Iterable[str]) -> list[str]:
        taken = list(wanted)
        compiled[:] = [path for path in compiled if path not in taken]
        return taken

    def invoking(macro: str) -> list[str]:
        return take(path for path in compiled if f"\n{macro}(" in sources.text(path))

    texts = [*map(sources.text, (*compiled, *headers)), *_kernel_texts(sources)]
    included = {match for text in texts for match in _GENERATED_INCLUDE.findall(text)}

    def with_imports(stems: Iterable[str]) -> list[str]:
        found = set()
        pending = [stem + ".proto" for stem in stems]
        while pending:
            path = pending.pop()
            root = protobuf / "src" if path.startswith("google/") else sources.tree
            if path not in found and (root / path).is_file():
                found.add(path)
                pending += _IMPORT.findall((root / path).read_text(errors="replace"))
        return sorted(found - {"google/protobuf/descriptor.proto"})

    return Core(
        registering=take(filter(index.registers, compiled)),
        passes=invoking("REGISTER_OPTIMIZATION"),
        collectives=invoking("REGISTER_COLLECTIVE"),
        roots=take(p for p in compiled if _NEEDED_BY_EVERY_SESSION.search(sources.text(p))),
        on_demand=compiled,
        headers=headers,
        protos=with_imports(stem for stem, _ in included),
        text_protos=with_imports(stem for stem, text in included if text),
    )


def _kernel_texts(sources: Sources) -> Iterable[str]:
    """Any kernel may be asked for later, and the messages that it uses must be there by then."""
    for top in _KERNEL_FOLDERS:
        for folder, inside, names in os.walk(sources.tree / top):
            inside[:] = [name for name in inside if not re.search("service|mlir|mkl", name)]
            place = os.path.relpath(folder, sources.tree)
            for name in names:
                if name.endswith((".cc", ".h")) and not re.search(r"test|gpu|\.cu\.", name):
                    yield sources.text(f"{place}/{name}")
