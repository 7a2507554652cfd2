"""A `Symptom` is an error as parsed from a log. A `Finding` adds its cause and the advice."""

from dataclasses import dataclass, field

from resolver.dtypes import Types
from resolver.explain.environment import NOTHING_KNOWN, Environment, Runtime
from resolver.index import Kernel
from resolver.plan import Kind
from resolver.plan.records import StrEnum


class Cause(StrEnum):
    """The causes that only a log can show. The others are a plan's `Kind`s."""

    ADD_ON_PACKAGE = "add-on-package"
    XLA_UNSUPPORTED = "xla-unsupported"
    XLA_NOT_LINKED = "xla-not-linked"
    REMOVED_OP = "removed-op"
    UNTRACKED_VARIABLE = "untracked-variable"
    ONEDNN_ONLY = "onednn-only"
    DROPPED_REGISTRARS = "dropped-registrars"
    NO_SESSION_FACTORY = "no-session-factory"
    DUPLICATE_KERNEL = "duplicate-kernel"
    LINK_ERROR = "link-error"


@dataclass(frozen=True)
class Symptom:
    """The facts that one error message states."""

    op: str
    """Empty if the text does not name it."""
    kind: Kind | Cause
    device: str = ""
    types: Types = field(default_factory=dict)
    listed: tuple[Kernel, ...] = ()
    """The kernels that the failing build says it has."""
    devices: tuple[str, ...] = ()
    """The devices, or the kinds of session, that the failing build says it has."""
    attribute: str = ""
    optimized: bool = False
    """The node's name shows that Grappler made it."""
    count: int = 1
    wording: str = ""
    """Which of TensorFlow's messages it is: a key of `wordings.WORDINGS`."""
    warning: bool = False
    """The program logged the error and continued."""
    subject: str = ""
    """Another thing that the error names, such as a symbol, a variable or a version."""
    source: str = ""
    """The library that could not be loaded, where the error names one."""
    remedy: str = ""
    """What the error itself points to: a function to use, a flag, or a platform to export for."""
    environment: Environment = NOTHING_KNOWN


@dataclass(frozen=True)
class Finding:
    op: str
    device: str
    types: Types
    kind: Kind | Cause
    """The kind of error, according to the message alone."""
    cause: Kind | Cause
    """The underlying cause, according to the index and the history of releases."""
    targets: tuple[str, ...]
    advice: str
    count: int = 1
    runtime: Runtime = Runtime.UNKNOWN
    symbol: str = ""
    """The undefined symbol of a `link-error`, or the name that a binding did not find."""
    warning: bool = False
