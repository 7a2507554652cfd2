"""Which files of a tree make up TensorFlow's core, in its mobile configuration."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from resolver.errors import InputError
from resolver.index import Index
from resolver.index.tree import conditions
from resolver.index.tree.sources import Sources, version_of

RELEASE = "2.14"
MOBILE = "//tensorflow/core:portable_tensorflow_lib_lite"
MOBILE_SOURCES = "//tensorflow/core:mobile_srcs"
PROTO_TEXT = "tensorflow/tools/proto_text/gen_proto_text_functions_lib.cc"
EIGEN_DEFINES = (
    "EIGEN_AVOID_STL_ARRAY",
    "EIGEN_MAX_ALIGN_BYTES=64",
    # TensorFlow's convolutions pack four columns at a time. On aarch64 and with AVX-512, Eigen's
    # products would expect eight.
    "EIGEN_NEON_GEBP_NR=4",
    "EIGEN_USE_AVX512_GEMM_KERNELS=0",
)
"""As TensorFlow's BUILD files set them."""
CORE_OVERRIDES = {
    "tensorflow/core/framework/op.cc": "verbose_logging.h",
    "tensorflow/core/util/tensor_slice_reader_cache.cc": "no_function_rtti.h",
    # Its mobile side does not flush denormals on x86.
    "tensorflow/tsl/platform/denormal.cc": "desktop.h",
}
"""Files of the core that are each compiled alone, after a header of `native/static`."""
DESKTOP_KERNELS = frozenset(
    {
        # On mobile, LRN keeps a running sum that loses precision, and LRNGrad is left out.
        "tensorflow/core/kernels/lrn_op.cc",
        "tensorflow/core/kernels/data/dataset_ops.h",
    }
)
"""Kernels whose mobile code is missing or gives other results."""
CHECKPOINT_CALLBACKS = "tensorflow/core/kernels/checkpoint_callback_manager.h"
HEAVY_HEADER = "tensorflow/core/framework/tensor.h"
# Header-only libraries at the commits that TensorFlow pins, which no distribution has.
WHEEL_INCLUDE_DIRS = ("external/gemmlowp", "external/highwayhash")
FROM_THE_WHEEL = (
    *("Eigen", "unsupported", "include/float8.h"),
    "tensorflow/core/framework/registration/options.h",
    *WHEEL_INCLUDE_DIRS,
)

_LANDMARKS = ("tensorflow/tsl/platform/default/logging.cc", PROTO_TEXT)
# Code that a C++ session never runs: the C and eager APIs, vendors' graph rewrites, and tools.
# Kernels' helpers are compiled with the kernels. `native/static` replaces the mutex and the CRC.
_LEFT_OUT = re.compile(
    r"/c/|/eager/|/kernels/|layout_pass|/mkl_|test_util|quantize_training|stat_summarizer"
    r"|stats_calculator|command_line_flags|android_|/mutex\.cc|/crc32c_accelerate"
)
# Mobile builds have no memory-mapped models, which DeepSpeech's clients load.
_ADDED = ("tensorflow/core/util/memmapped_file_system.cc",)
# Groups of files that few models need. A group is compiled, as one unit, if a link needs any of it.
_FAMILIES = (
    r"/(lower_function_call_op|lower_functional_ops|type_inference|isolate_placer\w+"
    r"|accumulate_n_optimizer|parallel_concat_optimizer|device_propagation)\.cc",
    r"/(base_collective_executor|buf_rendezvous|collective_(executor_mgr|\w+_local|util)|ring_\w+"
    r"|all_to_all|hierarchical_tree_broadcaster|permuter|device_resolver_local)\.cc",
    r"/tensor_bundle/|/(saved_tensor_slice_util|tensor_slice_(set|writer)|ordered_code"
    r"|byte_swap_array)\.cc",
    r"/lib/io/(block\w*|cache|format|iterator|table\w*|two_level_iterator)\.cc|/crc32c\w*\.cc",
    r"/lib/io/(buffered_inputstream|inputbuffer|inputstream_interface)\.cc",
    r"/lib/io/(compression|record_reader|snappy/\w+|zlib_\w+)\.cc",
    r"/example_proto_\w+\.cc",
    r"/util/sparse/",
)
_RARE = re.compile(
    r"/(cost_measurement_registry|cost_util|\w*request_cost\w*|no_op_cost_measurement|feature_util"
    r"|graph_def_builder_util|model|reader_base|ref_var|lookup_interface"
    r"|wav_io|platform_strings|einsum_op_util|matmul_autotune"
    r"|uniform_quant_ops_params|ragged_to_dense_util|distribution_sampler|weighted_picker"
    r"|subprocess|use_cudnn|framework/load_library|bfloat16|batch_util"
    r"|lower_(case|if|while)_op|random_inputstream)\.cc"
)
_NEEDED_BY_EVERY_SESSION = re.compile(
    r"^\s*(REGISTER_(LOCAL_DEVICE_FACTORY|FILE_SYSTEM|MEM_ALLOCATOR)"
    r"|(Session|Executor)Factory::Register)\(",
    re.MULTILINE,
)
_GENERATED_INCLUDE = re.compile(r'#include "((?:tensorflow|google)/[\w/]+)\.pb(_text)?\.h"')
_IMPORT = re.compile(r'^import (?:public )?"([^"]+)"', re.MULTILINE)
_POSSIBLE_FOLDERS = (
    *("tensorflow/core/kernels", "tensorflow/core/ops", "tensorflow/core/data"),
    *("tensorflow/core/common_runtime", "tensorflow/core/util", "tensorflow/c"),
)
_NEVER_BUILT = re.compile(r"(service|mlir|mkl|gpu|plug)\w*$|/c/experimental$")


@dataclass(frozen=True)
class Core:
    """Paths in the tree, each list sorted."""

    roots: list[str]
    """Files that register what every session needs. They are linked though nothing calls them."""
    on_demand: list[str]
    """Files that sessions call into. The linker keeps only the code that is referenced."""
    passes: list[str]
    """Files that register a graph optimization pass, such as the lowering of `If` and `While`."""
    collectives: list[str]
    registering: list[str]
    """Files that register kernels. They are compiled with each model's selection."""
    headers: list[str]
    protos: list[str]
    """Every message that is generated. Those that start with `google/` are protobuf's own."""
    text_protos: list[str]
    """The messages that also need a generated parser for their text form."""
    own_protos: tuple[str, ...] = ()
    """The messages that the core itself uses. The others are compiled for the files that do."""
    families: tuple[tuple[str, ...], ...] = ()
    """Groups of files that are compiled only if a link needs them."""


def require_layout(tree: Path) -> None:
    if not all((tree / path).is_file() for path in _LANDMARKS):
        raise InputError(
            f"{tree}: the static runtime does not know the layout of TensorFlow {version_of(tree)}",
            f"It is made for {RELEASE}. Without --source, resolver fetches that release.",
        )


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

    def invoking(macro: str) -> list[str]:
        return [path for path in compiled if f"\n{macro}(" in sources.text(path)]

    registering = list(filter(index.registers, compiled))
    families = [tuple(filter(re.compile(pattern).search, compiled)) for pattern in _FAMILIES]
    families += [(path,) for path in filter(_RARE.search, compiled)]
    always = sorted(set(compiled).difference(registering, *families))
    roots = [path for path in always if _NEEDED_BY_EVERY_SESSION.search(sources.text(path))]

    def messages(reader: Sources, paths: Iterable[str], suffix: str = "") -> list[str]:
        found = (match for path in paths for match in _GENERATED_INCLUDE.findall(reader.text(path)))
        stems = {stem for stem, kind in found if kind == suffix or not suffix}
        # Protobuf's own sources have the code of this one.
        return [p for p in with_imports(stems, sources, protobuf) if "/descriptor.proto" not in p]

    everything = [*compiled, *headers, *_possible_files(sources)]
    configured = Sources(sources.tree, macros=conditions.MOBILE)
    used = [*always, *configured.reach(always, has_used_includes).values()]
    return Core(
        roots=roots,
        on_demand=[path for path in always if path not in roots],
        passes=invoking("REGISTER_OPTIMIZATION"),
        collectives=invoking("REGISTER_COLLECTIVE"),
        registering=registering,
        headers=headers,
        protos=messages(sources, everything),
        text_protos=messages(sources, everything, "_text"),
        own_protos=tuple(messages(configured, used)),
        families=tuple(filter(None, families)),
    )


def has_used_includes(header: str) -> bool:
    """False for a header that includes large messages for the sake of their enumerations alone."""
    return header != "tensorflow/core/framework/metrics.h"


def with_imports(stems: Iterable[str], sources: Sources, protobuf: Path) -> list[str]:
    """The .proto files of these names, and all that they import."""
    found = set()
    pending = [stem + ".proto" for stem in stems]
    while pending:
        path = pending.pop()
        root = protobuf / "src" if path.startswith("google/") else sources.tree
        if path not in found and (root / path).is_file():
            found.add(path)
            pending += _IMPORT.findall((root / path).read_text(errors="replace"))
    return sorted(found)


def _possible_files(sources: Sources) -> Iterable[str]:
    """Files that a later link may need. Their messages are generated with the core's, up front."""
    for top in _POSSIBLE_FOLDERS:
        for folder, inside, names in os.walk(sources.tree / top):
            inside[:] = [name for name in inside if not _NEVER_BUILT.search(f"{folder}/{name}")]
            place = os.path.relpath(folder, sources.tree)
            for name in names:
                if name.endswith((".cc", ".h")) and not re.search(r"test|gpu|\.cu\.", name):
                    yield f"{place}/{name}"
