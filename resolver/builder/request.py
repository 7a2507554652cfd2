"""What the pipeline is asked to do, and the two interfaces through which it does it.

To add a product or a core, write one class that derives from `Product` or from `Core`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from resolver.bazel.invocation import Invoker
from resolver.bazel.labels import Label
from resolver.builder.compile.product_package import ProductPackage
from resolver.builder.compile.units import Select
from resolver.builder.models import PreparedModels
from resolver.builder.options import Checks, Listener, OpSettings, PlatformSettings, ToolSettings
from resolver.builder.results import BuildResult, LinkedLibrary, Verification
from resolver.builder.toolchain.compilers import Compiler
from resolver.builder.tools import Tools
from resolver.builder.verify.interfaces import Interface
from resolver.builder.verify.runner import Runner
from resolver.buildfile import FileChange
from resolver.host.downloads import Artifact
from resolver.plan import Plan
from resolver.reference.recording import Reference


@dataclass(frozen=True)
class Request:
    plan: Plan
    product: "Product"
    core: "Core"
    platform: PlatformSettings
    checks: Checks
    ops: OpSettings
    tools: ToolSettings
    select: Select


@dataclass(frozen=True)
class Job:
    """A request that is under way."""

    request: Request
    models: PreparedModels
    tools: Tools
    listener: Listener

    @property
    def plan(self) -> Plan:
        """The plan for the core that is linked and for the models that are delivered."""
        return self.models.plan

    @cached_property
    def compiler(self) -> Compiler:
        """The core's compiler. Finding it starts processes, so that is done once."""
        return self.request.core.compiler(self.tools)


class Verifier(ABC):
    """Verifies a library that has no sessions, and so cannot be called through an `Interface`."""

    @abstractmethod
    def record(self, job: Job) -> list[Reference]:
        """The runs that the library must repeat. This is called before anything is compiled."""

    @abstractmethod
    def verify(
        self, job: Job, linked: LinkedLibrary, references: Sequence[Reference]
    ) -> Verification: ...


class Product(ABC):
    """What is linked and delivered."""

    targets: Sequence[Label]
    """The rule that links the library, then the rules that are built along with it."""
    users_folder: Path
    """Where commands in the user's Bazel flags expect to be started."""
    interface: Callable[[LinkedLibrary, Runner], Interface]
    """How verification calls the library."""
    verifier: Verifier | None = None
    """If it is set, it takes the place of `interface`."""
    has_eager_api: bool = False

    @abstractmethod
    def destination(self, core: "Core") -> Path:
        """The path of the library once it is delivered."""

    @abstractmethod
    def check_destination(self, core: "Core") -> None:
        """Refuse before the build if the library could not be delivered after it."""

    def check_models(self, plan: Plan) -> None:  # noqa: B027 (Most products serve any model.)
        """Refuse before any download if the product cannot serve the models."""

    def prepare_models(
        self, plan: Plan, tools: Tools, checks: Checks, listener: Listener
    ) -> PreparedModels:
        return PreparedModels(plan)

    @abstractmethod
    def package(self, job: Job) -> ProductPackage:
        """The product's part of a generated workspace."""

    def assemble(
        self, job: Job, result: BuildResult, references: Sequence[Reference], scratch: Path
    ) -> BuildResult:
        """Make the library's other forms in `scratch`, and verify them if there are references."""
        return result

    @abstractmethod
    def deliver(self, job: Job, result: BuildResult) -> BuildResult:
        """Put the library and its files in place. If that fails, nothing has changed."""


class Workspace(ABC):
    """A Bazel workspace that is set up for one job."""

    invoker: Invoker
    edits: Sequence[FileChange] = ()
    """What must be written to the user's files before Bazel starts."""

    @abstractmethod
    def command(self) -> list[str]:
        """The Bazel command that builds the library. Asking for it downloads nothing."""

    @abstractmethod
    def run_bazel(self) -> object:
        """Run Bazel, even with flags such as `--nobuild` that give no library."""

    @abstractmethod
    def build(self) -> LinkedLibrary: ...


class Core(ABC):
    """Where TensorFlow's core comes from. The command line calls this the runtime."""

    name: str
    tree: Path
    """The source of TensorFlow that is compiled."""
    has_grappler: bool = True

    def plan_for(self, plan: Plan, tools: Tools, listener: Listener) -> Plan:
        """The plan for this core's release, which need not be the release of the given plan."""
        return plan

    @abstractmethod
    def require_own_tools(self, tools: Tools) -> None:
        """Refuse before any download if a tool that only the user can install is missing."""

    @abstractmethod
    def downloads(self, tools: Tools) -> Iterable[Artifact]:
        """What every build with this core needs, and this machine does not have of its own."""

    @abstractmethod
    def compiler(self, tools: Tools) -> Compiler: ...

    @abstractmethod
    def workspace(self, job: Job) -> Workspace: ...

    def portability_notes(self, job: Job, library: Path) -> Iterable[str]:
        """Check what the finished library needs from the system that runs it."""
        return ()
