"""A client's part of a generated workspace, and the diagnosis of errors in its code."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from resolver.bazel.invocation import first_error
from resolver.builder.compile.product_package import ProductPackage
from resolver.builder.products.client.project import Project
from resolver.builder.products.client.status import status_flags
from resolver.builder.products.client.substitutes import Substitutes
from resolver.builder.request import Job
from resolver.index.tree.sources import series

_INCLUDE = re.compile(rb'#\s*include\s*["<](tensorflow/[\w/.]+)')
_UNEVALUATED = re.compile(r"resolver cannot evaluate (\w+)")
_STRING_TENSOR = re.compile(r"\b(scalar|vec|flat|matrix|tensor)<(?:std::|tensorflow::)?string\b")


class ClientPackage(ProductPackage):
    def __init__(self, project: Project, job: Job) -> None:
        request = job.request
        self._project, self._on_note = project, job.listener.on_note
        # The release that the client was written for, and the one that is linked.
        self._own = request.plan.index.release.version
        self._linked = job.plan.index.release.version
        self._substitutes = Substitutes(
            project, job.plan.index, request.core.tree, request.platform.machine
        )
        self.labels = self._substitutes.labels
        self.labels_match_core = series(self._own) == series(self._linked)
        self.included = {
            name.decode() for code in project.code() for name in _INCLUDE.findall(code)
        }
        # This is what TensorFlow's .bazelrc gives every file of its workspace.
        own = [int(number) for number in re.findall(r"\d+", self._own)[:2]]
        self.standard = "c++14" if own and own < [2, 10] else "c++17"
        for name, places in self._substitutes.unevaluated().items():
            where = ", ".join(places)
            self._on_note(f"{name} cannot be evaluated here, and counts as empty: {where}.")

    def bazel_flags(self, scratch: Path) -> Sequence[str]:
        return status_flags(self._project, scratch, self._on_note)

    def files(self, deps_of: Callable[[str], Iterable[str]]) -> Mapping[str, str | Path]:
        return self._substitutes.files(deps_of)

    def add_missing_label(self, label: str) -> bool:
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
        if self.labels_match_core:
            return "Mend that line, and run the command again."
        mended = _STRING_TENSOR.sub(r"\1<tensorflow::tstring", line)
        change = f" to `{mended}`" * (mended != line)
        return (
            f"Either change that line{change} to suit {self._linked}, and run the command again. "
            f"Or keep TensorFlow {self._own}: give --source its checkout, and --python an "
            "interpreter with the wheel of exactly that release, or use --runtime workspace there."
        )
