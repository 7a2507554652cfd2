"""What a caller passes to a build: its options, and a listener for its progress."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

from resolver.builder.compile.units import Select
from resolver.builder.toolchain.platforms import Platform, host_platform, platform_named
from resolver.host.files import StrPath


class Form(str, Enum):
    """What `build` delivers."""

    SHARED = "shared"
    STATIC = "static"
    WHEEL = "wheel"
    FLEX = "flex"


@dataclass(frozen=True, kw_only=True)
class PlatformSettings:
    """The machine that the library is for, and the compiler for it."""

    platform: str | None = None
    march: str = ""
    cc: str | None = None
    sysroot: StrPath | None = None
    shared_libstdcxx: bool = False

    @property
    def machine(self) -> Platform:
        return platform_named(self.platform) if self.platform else host_platform()

    @property
    def is_portable(self) -> bool:
        """False if the library is simply built with this machine's compiler, for this machine."""
        return bool(self.platform or self.march or self.cc or self.sysroot or self.shared_libstdcxx)


@dataclass(frozen=True, kw_only=True)
class Checks:
    """What a library must pass before it is delivered."""

    verify: bool = True
    inputs: StrPath | Sequence[StrPath] | None = None
    """An .npz file, or several."""
    inputs_by_model: Mapping[str, Sequence[StrPath]] = field(default_factory=dict)
    """By a model's path, those of `inputs` that are for it. Any other model gets them all."""
    tolerance: float = 1e-4
    runner: str | None = None
    max_size: int | None = None
    report: StrPath | None = None
    link_map: bool = False
    """Have the linker write a map even without `report`, for `report.measure`."""

    def inputs_for(self, model: str) -> StrPath | Sequence[StrPath] | None:
        return self.inputs_by_model.get(model, self.inputs)


@dataclass(frozen=True)
class ModelSettings:
    """How one model is delivered."""

    name: str = ""
    """Its name in a wheel, and in the folder `models`. By default it is named after its file."""
    keras_file: str | None = None
    """The file from which it was exported."""


@dataclass(frozen=True, kw_only=True)
class OpSettings:
    """Ops that TensorFlow does not have."""

    op_sources: Sequence[StrPath] = ()
    """C++ files that are compiled into the library."""


@dataclass(frozen=True, kw_only=True)
class ToolSettings:
    """The programs that a build runs."""

    python: StrPath | None = None
    op_libraries: Sequence[StrPath] = ()
    """Builds of custom ops, which Python TensorFlow loads before it runs a model."""
    bazel: StrPath | None = None
    bazel_flags: Sequence[str] = ()
    offline: bool = False


@dataclass(frozen=True, kw_only=True)
class Options(PlatformSettings, Checks, OpSettings, ToolSettings):
    """The flags of `resolver rebuild` and `resolver build`, under the same names.

    Only `entry_points` and the products read this class. Each later step gets its own group.
    """

    out: StrPath | None = None
    source: StrPath | None = None
    """TensorFlow's source tree. By default the one that the plan's index was made from."""
    select: Select = Select.TYPES
    # For `rebuild` only:
    runtime: str | None = None
    rule: str | None = None
    target: str = ""
    prune: bool = False
    # For `build` only:
    forms: Sequence[Form | str] = (Form.SHARED,)
    """The values of `--as`."""
    name: str | None = None
    package_version: str = "0.1.0"
    models: Mapping[str, ModelSettings] = field(default_factory=dict)
    """By the paths of the plan's models."""
    eager: bool = False
    optimize: bool = False
    quantize: str | None = None
    """`int8`, which implies `optimize`."""


def _ignore(*_: object) -> None:
    pass


@dataclass(frozen=True)
class Listener:
    """Callbacks that are told what a build is doing."""

    on_progress: Callable[[str], None] = _ignore
    """Gets the name of each stage as it starts."""
    on_note: Callable[[str], None] = _ignore
    """Gets what the user should know, such as why a runtime was passed over."""
    on_download: Callable[[str, int, int], None] = _ignore
    """Gets what is being fetched, the bytes so far and the bytes in all."""
    on_steps: Callable[[int, int], None] = _ignore
    """Gets the number of Bazel's steps that are done, and of those that are known so far."""
    on_detail: Callable[[str], None] = _ignore
    """Gets each line that Bazel prints."""
