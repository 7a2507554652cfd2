"""TensorFlow's runtimes for Android and iOS, which compile their own lists of kernel files."""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from resolver.bazel.rcfile import build_options
from resolver.buildfile.coverage import Catalogue, Coverage
from resolver.plan import Gap, Kind, Provision

# The dtypes for which register_types.h defines TF_CALL_*, without and with __ANDROID_TYPES_FULL__.
FEW_TYPES = frozenset({"DT_FLOAT", "DT_INT32", "DT_BOOL"})
_MORE_TYPES = FEW_TYPES | {"DT_STRING", "DT_HALF", "DT_INT64"}
_MORE_TYPES |= {"DT_QINT8", "DT_QUINT8", "DT_QINT16", "DT_QUINT16", "DT_QINT32"}
_ELEMENT_TYPES = ("T", "dtype", "Tparams")
_EXACT = (
    "For exact dtypes, give --tf an index made with the build's defines, as IS_MOBILE_PLATFORM."
)


def element_types(provisions: Iterable[Provision]) -> set[str]:
    """The element dtypes (not index dtypes) that the provisions' kernels are needed for."""
    return {
        dtype
        for provision in provisions
        for name, dtype in provision.need.types.items()
        if name in _ELEMENT_TYPES and isinstance(dtype, str)
        if provision.kernel and name in provision.kernel.constraints
    }


class MobileRuntime:
    """A mobile runtime: either a `_lite` one, which has only a session, or a full one."""

    def __init__(self, label: str, catalogue: Catalogue, workspace: Path) -> None:
        self.label = label
        self.whole = re.sub(r"_lite\w*$", "", label)
        """The label of the full runtime, which also has kernels and op definitions."""
        self._catalogue = catalogue
        self._workspace = workspace

    def lacks(self, provision: Provision) -> Gap | None:
        """A gap, if even the full runtime lacks the provision's kernel or op definition."""
        if not self._everything.lacking(provision):
            return None
        op = provision.need.op
        kernel = None if self._everything.has_kernel(provision) else provision.kernel
        source = (kernel or provision.op_def).source
        return Gap(
            provision.need,
            Kind.MISSING_KERNEL if kernel else Kind.MISSING_OP_DEF,
            f"the mobile runtime {self.whole} does not compile {source}, which {op} needs",
            "Add that file to the runtime's own lists in the checkout. "
            f"{provision.target or provision.op_target} would link a second core beside it.",
        )

    def dropped_dtype(self, provision: Provision) -> Gap | None:
        """A gap, if the runtime compiles the kernel without the provision's dtype."""
        kernel = provision.kernel
        # The element-wise kernels name their dtypes one by one, and not through TF_CALL_*.
        if not kernel or self._kept_types is None or "/cwise_op_" in kernel.source:
            return None
        cut = sorted(element_types([provision]) - self._kept_types)
        if not cut:
            return None
        define = (
            "__ANDROID_TYPES_FULL__" if cut[0] in _MORE_TYPES else "SUPPORT_SELECTIVE_REGISTRATION"
        )
        return Gap(
            provision.need,
            Kind.TYPE_MISMATCH,
            f"{self.whole} compiles its kernels for {', '.join(sorted(self._kept_types))} only",
            f"Add `build --copt=-D{define}` to .bazelrc. {_EXACT}",
        )

    def dtype_note(self, provisions: Iterable[Provision]) -> str:
        """A note, if the build's flags decide whether dtypes that the models use are kept."""
        is_slim = "__ANDROID_TYPES_SLIM__" in self._defines
        others = sorted(element_types(provisions) - ({"DT_FLOAT"} if is_slim else FEW_TYPES))
        if not others or self._is_indexed:
            return ""
        flag = "-D__ANDROID_TYPES_SLIM__" + (
            ", which .bazelrc has," if is_slim else ", if it is set,"
        )
        return (
            f"{flag} cuts most element-wise {', '.join(others)} kernels from {self.whole}. {_EXACT}"
        )

    @cached_property
    def _everything(self) -> Coverage:
        return Coverage(self._catalogue, (), [self.whole])

    @property
    def _is_indexed(self) -> bool:
        """Whether the index was made for a mobile build, so that its dtypes are exact."""
        return any(
            "MOBILE" in name or "ANDROID" in name for name in self._catalogue.index.release.defines
        )

    @cached_property
    def _defines(self) -> set[str]:
        configs = build_options(self._workspace).items()
        words = (
            w for name, each in configs if re.search("^$|android|ios|mobile", name) for w in each
        )
        return set(re.findall(r"-D(\w+)", " ".join(words)))

    @cached_property
    def _kept_types(self) -> frozenset[str] | None:
        """The dtypes that the runtime compiles its kernels for. None means all of them."""
        # The `portable` runtimes pass SUPPORT_SELECTIVE_REGISTRATION on to their kernels. The
        # older `android` and `ios` ones have it in their own copts at most.
        actual = self._catalogue.actual(self.whole)
        is_portable = actual is not None and ":portable_" in actual.label
        if is_portable or self._is_indexed or "SUPPORT_SELECTIVE_REGISTRATION" in self._defines:
            return None
        return _MORE_TYPES if "__ANDROID_TYPES_FULL__" in self._defines else FEW_TYPES
