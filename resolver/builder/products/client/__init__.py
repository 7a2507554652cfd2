"""A user's own library, such as DeepSpeech's, built from their BUILD file.

`package` makes that file build in a generated workspace, with the help of the other modules here.
"""

import os
import re
from dataclasses import replace
from pathlib import Path

from resolver.bazel.labels import Label
from resolver.builder.compile.kernels_package import PROBE
from resolver.builder.delivery import Content, applied, deliver, require_writable
from resolver.builder.products.client.package import ClientPackage
from resolver.builder.products.client.project import Project
from resolver.builder.request import Core, Job, Product
from resolver.builder.results import BuildResult
from resolver.builder.verify.interfaces import ClientInterface
from resolver.buildfile import Patch
from resolver.host.cache import cache_dir, digest
from resolver.host.files import StrPath

_PATCH_NAME = "BUILD.patch"
# These compile with the static core, and then fail when they are called: it has no text format for
# messages, and exports nothing for a plug-in to link to.
_DESKTOP_ONLY = re.compile(
    rb"\b(ReadTextProto|WriteTextProto|ReadTextOrBinaryProto|TF_LoadLibrary|LoadDynamicLibrary"
    rb"|LoadSavedModel|TF_LoadSessionFromSavedModel)\s*\("
)


class Client(Product):
    interface = ClientInterface

    def __init__(self, project: Project, patch: Patch, target: Label, out: StrPath | None) -> None:
        self.project, self.patch, self._out = project, patch, out
        self.targets, self.users_folder = (target, Label(PROBE)), project.root

    def desktop_only_call(self) -> str:
        """A function that the client calls and that only a desktop core has, if there is one."""
        calls = (_DESKTOP_ONLY.search(code) for code in self.project.code())
        return next((call[1].decode() for call in calls if call), "")

    def destination(self, core: Core) -> Path:
        folder = self._folder(core) or self.project.root / "bazel-bin" / self.project.package
        return folder / self.targets[0].name

    def check_destination(self, core: Core) -> None:
        for change in self.patch.files:
            require_writable(change.path)
        if folder := self._folder(core):
            require_writable(folder / _PATCH_NAME)

    def package(self, job: Job) -> ClientPackage:
        return ClientPackage(self.project, job)

    def deliver(self, job: Job, result: BuildResult) -> BuildResult:
        linked, result = result.linked, replace(result, patch=self.patch)
        with applied(self.patch.files):
            if (folder := self._folder(job.request.core)) is None:
                return result
            files: dict[str, Content] = {
                linked.library.name: linked.library,
                **linked.companions,
                **{f"licenses/{name}": licence for name, licence in linked.licences.items()},
                # Its paths start with the client's folder, as in native_client/BUILD.
                _PATCH_NAME: self.patch.diff(self.project.build.resolve().parent.parent),
            }
            deliver(folder, files)
        return replace(result, library=folder / linked.library.name)

    def _folder(self, core: Core) -> Path | None:
        """Where the library is copied. None if it stays in the user's own workspace."""
        if self._out:
            return Path(os.path.abspath(self._out))
        if core.name == "workspace":
            return None
        # The next build in the generated workspace would overwrite the library.
        return cache_dir() / "libraries" / f"{core.name}-{digest(str(self.project.build))}"
