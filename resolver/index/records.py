"""The facts that an index holds about one TensorFlow tree."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from resolver.dtypes import Value


@dataclass(frozen=True)
class AttrDef:
    """One attribute of an op."""

    kind: str
    """`type`, `list(type)`, `int`, `string` and so on."""
    optional: bool = False
    default: Value = None
    allowed: tuple[str, ...] = ()
    """The dtypes that a type attribute may take. Empty means any."""

    @property
    def is_type(self) -> bool:
        return self.kind in ("type", "list(type)")


@dataclass(frozen=True)
class OpDef:
    """A `REGISTER_OP`."""

    name: str
    attrs: Mapping[str, AttrDef] = field(default_factory=dict)
    inputs: tuple[str, ...] = ()
    """As the source writes them: `x: T`, `values: N * int32`."""
    outputs: tuple[str, ...] = ()
    stateful: bool = False
    source: str = ""
    target: str = ""
    """The op library: the rule that compiles `source`."""


@dataclass(frozen=True)
class Kernel:
    """A `REGISTER_KERNEL_BUILDER`, after preprocessing."""

    op: str
    device: str
    """`CPU`, `GPU` or `DEFAULT`."""
    label: str = ""
    """The kernel's own label, which a node selects with `_kernel`. Mostly empty."""
    constraints: Mapping[str, tuple[str | int | bool, ...]] = field(default_factory=dict)
    class_name: str = ""
    """The string that `SHOULD_REGISTER_OP_KERNEL` receives."""
    source: str = ""
    """The compiled file, relative to the tree."""
    target: str = ""
    """The rule that compiles `source`. `Index.public_label` gives the label to depend on."""
    priority: int = 0
    cuda_only: bool = False
    """Registered only by a build with CUDA."""
    system: bool = False
    """Registered whatever `ops_to_register.h` says."""


@dataclass(frozen=True)
class Target:
    """A Bazel rule, after its macros have run.

    `srcs`, `deps` and `defines` are those of a monolithic CPU build for Linux on x86-64.
    """

    label: str
    kind: str = "cc_library"
    srcs: tuple[str, ...] = ()
    """Paths relative to the tree, with filegroups expanded."""
    hdrs: tuple[str, ...] = ()
    deps: tuple[str, ...] = ()
    """Absolute labels, external ones included. An alias has one: its `actual`."""
    other_srcs: tuple[str, ...] = ()
    """What only other configurations compile, such as CUDA's."""
    other_deps: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    """`NAME` or `NAME=VALUE`, from `defines`, `local_defines` and `copts`."""
    visibility: tuple[str, ...] = ()
    """Package specifications, with groups expanded: `//...`, `//a/...`, `//a`, `-//a/b`."""
    alwayslink: bool = False
    testonly: bool = False


@dataclass(frozen=True)
class Problem:
    """Something in the tree that the indexer could not understand, or left out on purpose."""

    path: str
    message: str
    deliberate: bool = False


@dataclass(frozen=True)
class Release:
    """Which tree an index describes."""

    version: str
    """As the tree states it, such as `2.14.1`."""
    graph_version: int = 0
    """`TF_GRAPH_DEF_VERSION`, which graphs record as their producer."""
    origin: str = ""
    defines: tuple[str, ...] = ()
