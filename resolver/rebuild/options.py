"""What a build is asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from resolver.provision import Supplier
from resolver.rebuild.compile.units import Select
from resolver.system.files import StrPath

RUNTIMES = ("workspace", "wheel", "static")


@dataclass(frozen=True)
class Options:
    """The flags of `resolver rebuild` and `resolver build`, under the same names."""

    runtime: str | None = None
    """By default the first of `RUNTIMES` that can work."""
    source: StrPath | None = None
    """TensorFlow's source tree. By default the one that the plan's index was made from."""
    rule: str | None = None
    prune: bool = False
    target: str = ""
    out: StrPath | None = None
    select: Select = Select.TYPES
    python: StrPath | None = None
    bazel: StrPath | None = None
    bazel_flags: Sequence[str] = ()
    inputs: StrPath | Sequence[StrPath] | None = None
    """An .npz file, or several."""
    tolerance: float = 1e-4
    max_size: int | None = None
    report: StrPath | None = None
    link_map: bool = False
    """Have the linker write a map even without `report`, for `report.measure`."""
    offline: bool = False
    verify: bool = True
    platform: str | None = None
    march: str = ""
    cc: str | None = None
    sysroot: StrPath | None = None
    runner: str | None = None
    shared_libstdcxx: bool = False
    eager: bool = False
    optimize: bool = False

    @property
    def names_a_platform(self) -> bool:
        """Whether the library is for other machines than this one, with its own compiler."""
        return bool(self.platform or self.march or self.cc or self.sysroot or self.shared_libstdcxx)


def _ignore(*_: object) -> None:
    pass


@dataclass(frozen=True)
class Listener:
    """Is told what a build is doing."""

    on_progress: Callable[[str], None] = _ignore
    on_note: Callable[[str], None] = _ignore
    """What the user should know, and keep in sight: why a runtime was chosen, for example."""
    on_download: Callable[[str, int, int], None] = _ignore
    """What is being fetched, how many bytes have come, and how many there are."""

    @classmethod
    def of(cls, given: "Listener | Callable[[str], None]") -> "Listener":
        """A plain function is told the progress and the notes."""
        return given if isinstance(given, Listener) else cls(given, given)

    def supplier(self, options: Options) -> Supplier:
        return Supplier(options.offline, self.on_download)
