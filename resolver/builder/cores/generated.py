"""What the cores that are built in a generated workspace have in common."""

from abc import abstractmethod
from collections.abc import Iterable
from pathlib import Path

from resolver.builder.compile import scaffold
from resolver.builder.compile.core_package import CorePackage
from resolver.builder.cores.generated_workspace import GeneratedWorkspace
from resolver.builder.gaps import require_no_gaps
from resolver.builder.ops import additions
from resolver.builder.options import Listener
from resolver.builder.request import Core, Job
from resolver.builder.tools import Tools
from resolver.host.downloads import Artifact, artifacts
from resolver.index import Index, bundled_index
from resolver.index.indexer import index_checkout
from resolver.index.tree.sources import series, version_of
from resolver.plan import Origin, Plan, make_plan


class GeneratedCore(Core):
    def __init__(self, users_tree: Path | None) -> None:
        """Without `users_tree`, the pinned release of TensorFlow is fetched and compiled."""
        self._users_tree = users_tree
        self.tree = users_tree or artifacts.TENSORFLOW_SOURCE.folder
        self.version = version_of(users_tree) if users_tree else artifacts.TENSORFLOW_VERSION
        # The release of the wheel whose headers the build uses.
        self._wheel_version = self.version

    @abstractmethod
    def package(self, job: Job) -> CorePackage:
        """The core's part of the workspace."""

    def workspace(self, job: Job) -> GeneratedWorkspace:
        scaffold.refuse_other_compilers(job.request.tools.bazel_flags)
        return GeneratedWorkspace(job, self.package)

    def downloads(self, tools: Tools) -> Iterable[Artifact]:
        if self._users_tree is None:
            yield artifacts.TENSORFLOW_SOURCE
        if tools.own_wheel(self._wheel_version) is None:
            yield artifacts.PYTHON
        if tools.own_bazel is None:
            yield artifacts.BAZEL

    def plan_for(self, plan: Plan, tools: Tools, listener: Listener) -> Plan:
        of_tree = self._index(plan.index, listener)
        if of_tree is plan.index:
            # Custom ops take a while to read, so what they cannot mend is refused first.
            require_no_gaps(additions.lasting(plan.gaps, plan, bool(tools.ops.op_sources)))
        index = additions.extended_index(of_tree, plan, tools.custom_ops)
        if index is plan.index:
            require_no_gaps(plan.gaps)
            return plan
        own, linked = plan.index.release.version, index.release.version
        memmapped = any(provision.origin is Origin.MEMMAPPED for provision in plan.provisions)
        replanned = make_plan(plan.needs, index, memmapped=memmapped)
        if of_tree is plan.index:
            require_no_gaps(replanned.gaps)
        require_no_gaps(
            replanned.gaps,
            f"the core of TensorFlow {linked} cannot",
            f"To link {own} instead, give --source its checkout, and --python an interpreter with "
            "the wheel of exactly that release, or build there with --runtime workspace.",
        )
        if series(own) != series(linked):
            listener.on_note(f"The labels are those of TensorFlow {own}, and the core is {linked}.")
        return replanned

    def _index(self, given: Index, listener: Listener) -> Index:
        """The index of the tree that is compiled. It is the given one if that describes it."""
        tree, wanted = self._users_tree, series(self.version)
        if tree and given.tree == tree.resolve():
            return given
        if given.tree is None and series(given.release.version) == wanted:
            return given
        if tree is None or wanted == series(artifacts.TENSORFLOW_VERSION):
            return bundled_index(wanted)
        return index_checkout(tree, progress=listener.on_download)
