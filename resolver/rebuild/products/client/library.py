"""The user's own library, as the product of a generated workspace."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path

from resolver.bazel.invocation import first_error
from resolver.bazel.labels import Label
from resolver.index import Index
from resolver.rebuild.compile.kernels_package import PROBE
from resolver.rebuild.compile.units import Unit
from resolver.rebuild.products.client.project import Project
from resolver.rebuild.products.client.status import status_flags
from resolver.rebuild.products.client.substitutes import Substitutes
from resolver.tensorflow_tree.sources import series
from resolver.toolchain.platforms import Platform

_CODE = (".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp")
_INCLUDE = re.compile(rb'#\s*include\s*["<](tensorflow/[\w/.]+)')
_UNEVALUATED = re.compile(r"resolver cannot evaluate (\w+)")
_STRING_TENSOR = re.compile(r"\b(scalar|vec|flat|matrix|tensor)<(?:std::|tensorflow::)?string\b")


class ClientLibrary:
    other_targets = (Label(PROBE),)

    def __init__(
        self,
        project: Project,
        target: Label,
        releases: tuple[Index, Index],
        tree: Path,
        platform: Platform,
        on_note: Callable[[str], None],
    ) -> None:
        """`releases` are the one that the client was written for, and the one that is linked."""
        self.target, self._project, self._on_note = target, project, on_note
        self._own, self._linked = (index.release.version for index in releases)
        self.has_the_cores_labels = series(self._own) == series(self._linked)
        self._substitutes = Substitutes(project, releases[1], tree, platform)
        # What TensorFlow's .bazelrc gives every file of its workspace.
        own = [int(number) for number in re.findall(r"\d+", self._own)[:2]]
        self.standard = "c++14" if own and own < [2, 10] else "c++17"
        for name, places in self._substitutes.unevaluated().items():
            on_note(f"{name} cannot be evaluated here, and counts as empty: {', '.join(places)}.")

    @property
    def labels(self) -> Iterable[str]:
        return self._substitutes.labels

    def included(self) -> Collection[str]:
        folder = self._project.root / self._project.package
        paths = (Path(top, name) for top, _, names in os.walk(folder) for name in names)
        code = (path for path in paths if path.suffix in _CODE and path.is_file())
        return {name.decode() for path in code for name in _INCLUDE.findall(path.read_bytes())}

    def units(self) -> Sequence[Unit]:
        return ()

    def bazel_flags(self, scratch: Path) -> Sequence[str]:
        return status_flags(self._project, scratch, self._on_note)

    def files(self, deps_of: Callable[[str], Iterable[str]]) -> Mapping[str, str | Path]:
        return self._substitutes.files(deps_of)

    def add(self, label: str) -> bool:
        return self._substitutes.add(label)

    def diagnose(self, output: str) -> tuple[str, str]:
        if macro := _UNEVALUATED.search(output):
            places = ", ".join(self._substitutes.calls_of(macro[1]))
            return (
                f"{places}: the library needs a target of {macro[1]}, "
                "which cannot be evaluated here",
                "Write that target with cc_library, cc_binary or genrule, or build in "
                "TensorFlow's own workspace with --runtime workspace.",
            )
        error = first_error(output)
        place = self._own_line(output, error)
        if place is None or not re.search(r"\b(tensorflow|tsl)\b", error):
            return "", ""
        path, number = place
        line = "".join(path.read_text(errors="replace").splitlines()[number - 1 : number]).strip()
        cause = f"{path}:{number}: TensorFlow {self._linked} rejects `{line}`: {error}"
        return cause, self._ways_out(line)

    def _own_line(self, output: str, error: str) -> tuple[Path, int] | None:
        """The client's line that a compiler blames, or from which it reached the blamed line."""
        before, _, after = output.partition(error)
        # GCC tells how it got there before the error, and Clang after it.
        required = re.findall(r".*required from here", before.rpartition("ERROR: ")[2])
        requested = re.findall(r".*requested here", after)
        for text in (error, *reversed(required), *requested):
            found = re.match(r"(?:\./)?([^:\s]+):(\d+):", text)
            if found and (path := self._project.root / found[1]).is_file():
                return path, int(found[2])
        return None

    def _ways_out(self, line: str) -> str:
        if self.has_the_cores_labels:
            return "Mend that line, and run the command again."
        mended = _STRING_TENSOR.sub(r"\1<tensorflow::tstring", line)
        change = f" to `{mended}`" * (mended != line)
        return (
            f"Either change that line{change} to suit {self._linked}, and run the command again. "
            f"Or keep TensorFlow {self._own}: give --source its checkout, and --python an "
            "interpreter with the wheel of exactly that release, or use --runtime workspace there."
        )
