"""Running Bazel builds, and reading their progress, errors and output files."""

import json
import os
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from resolver.bazel.executable import Bazel
from resolver.errors import BuildError
from resolver.host.cache import locked, without_spaces
from resolver.host.folders import synchronize
from resolver.host.processes import started

STATUS_FLAG = "--workspace_status_command="

_STEPS = re.compile(r"\[(\d+) / (\d+)\] ")
_SUMMARY = re.compile(r"^INFO: \d+ process(?:es)?: (.+)\.$", re.MULTILINE)
_COMPILER_ERROR = re.compile(r"\berror: |undefined reference to|: cannot find |No space left")
_BAZEL_ERROR = re.compile(r"ERROR: |FATAL: |Error in \w+: |Error: ")
_KILLED = (
    r"signal terminated program|failed: \((?:Killed|Terminated|Exit 1(?:37|43))\)|out of memory"
)
_HINTS = {
    _KILLED: "The compiler was killed, most likely for lack of memory. Run the command again, with "
    "`-- --jobs=1` if necessary. Files that were already compiled are kept.",
    "Cannot find gcc or CC": "Install a C++ compiler, for example with `apt-get install g++`.",
    "Unrecognized option": "Check the flags after `--`.",
}


@dataclass
class Invoker:
    """Runs builds in one workspace, and writes their output to one log."""

    bazel: Bazel
    folder: Path
    logs: Path
    startup: tuple[str, ...]
    flags: tuple[str, ...]
    on_line: Callable[[str], None]
    on_steps: Callable[[int, int], None]
    """Called with the number of finished steps and the total so far, summed over all builds."""
    own_server: bool = False
    """False for a server that the user had running, which is never stopped."""
    profiles: list[Path] = field(default_factory=list)
    actions: Counter[str] = field(default_factory=Counter)
    """How many actions ran in each way: `local`, `disk cache hit` and so on."""
    output: str = ""
    """What the last build printed."""
    _steps_done: int = 0

    @property
    def log(self) -> Path:
        return self.logs / "bazel.log"

    @property
    def was_killed(self) -> bool:
        """Whether a signal ended one of the last build's commands."""
        return bool(re.search(_KILLED, self.output))

    def command(self, *arguments: str) -> list[str]:
        return [self.bazel.executable, *self.bazel.startup, *self.startup, *arguments]

    def build_command(self, targets: Sequence[str], flags: Sequence[str] = ()) -> list[str]:
        return self.command("build", *flags, *self.flags, *targets)

    def build(self, targets: Sequence[str], flags: Sequence[str] = ()) -> bool:
        """Build the targets, and return whether that worked. The user's flags override `flags`."""
        self.profiles.append(self.logs / f"profile-{len(self.profiles) + 1}.json.gz")
        reporting = (
            "--color=no",
            "--curses=no",
            "--show_progress_rate_limit=2",
            f"--profile={self.profiles[-1]}",
            f"--build_event_json_file={self.logs / 'events.json'}",
        )
        command = self.build_command(targets, (*reporting, *flags))
        lines, earlier_steps = [], self._steps_done
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with self.log.open("ab", 0) as log, started(command, cwd=self.folder, **pipes) as child:
            for raw in child.stdout or ():
                log.write(raw)
                lines.append(line := raw.decode(errors="replace").rstrip())
                self.own_server |= line.startswith("Starting local Bazel")
                self.on_line(line)
                if counts := _STEPS.match(line.replace(",", "")):
                    self._steps_done = max(self._steps_done, earlier_steps + int(counts[1]))
                    self.on_steps(self._steps_done, earlier_steps + int(counts[2]))
            child.wait()
        self.output = "\n".join(lines)
        for summary in _SUMMARY.findall(self.output):
            for count, way in re.findall(r"(\d+) ([^,]+)", summary):
                self.actions[way] += int(count)
        return child.returncode == 0

    def built(self, label: str) -> Path:
        """The shared library that the last build made for `label`."""
        events = []
        with suppress(OSError, ValueError):
            events = [*map(json.loads, (self.logs / "events.json").read_text().splitlines())]
        roots = [e["workspaceInfo"]["localExecRoot"] for e in events if "workspaceInfo" in e]
        package, _, name = label.partition("//")[2].partition(":")
        paths = [
            Path(*roots[:1], *file.get("pathPrefix", ()), file["name"])
            for event in events
            for file in event.get("namedSetOfFiles", {}).get("files", ())
        ]
        paths += [self.folder / "bazel-bin" / package / name]
        named = [
            p for p in paths if re.fullmatch(rf"(lib)?{re.escape(name)}(\.so|\.dylib)?", p.name)
        ]
        # `cc_shared_library` may give its file any name.
        inside = re.escape(package + "/") if package else ""
        folder = re.compile(rf".*/bin/{inside}(_trial/|_packed/)?[^/]+")
        others = [p for p in paths if ".so." in p.name + "." and folder.fullmatch(str(p))]
        for path in filter(Path.is_file, (*named, *others)):
            return path
        raise BuildError(
            f"Bazel built {label}, but that produced no shared library",
            f"Name the rule that links the shared library with --target. The log is {self.log}",
        )

    def link_map(self, label: str, flags: Sequence[str] = ()) -> Path:
        """Link again to get a linker map. Caches are bypassed, as the map is no declared output."""
        path = without_spaces(self.logs) / f"link-{os.urandom(4).hex()}.map"
        path.parent.mkdir(exist_ok=True)
        mapping = (f"--linkopt=-Wl,-Map={path}", "--strategy=CppLink=local")
        if not self.build([label], (*flags, *mapping, "--modify_execution_info=CppLink=+no-cache")):
            raise self.failure()
        return Path(shutil.move(path, self.logs / path.name)) if path.exists() else path

    def failure(
        self, cause: str = "", hint: str = "", kind: type[BuildError] = BuildError
    ) -> BuildError:
        hints = [text for pattern, text in _HINTS.items() if re.search(pattern, self.output)]
        return kind(
            f"the build failed: {cause or first_error(self.output)}",
            " ".join(filter(None, [hint, *hints, f"The whole log is {self.log}"])),
        )

    @contextmanager
    def session(self, on_wait: Callable[[], None]) -> Iterator[None]:
        """Lock the workspace, start a fresh log, and stop Bazel's server if anything fails."""
        with locked(self.logs, on_wait):
            synchronize(self.logs, {})
            try:
                yield
            except BaseException:
                if self.own_server and self.folder.is_dir():
                    self._shut_down()
                raise

    def _shut_down(self) -> None:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with (
            suppress(OSError, subprocess.TimeoutExpired),
            started(self.command("shutdown"), cwd=self.folder, **quiet) as child,
        ):
            child.wait(60)


def first_error(output: str) -> str:
    """The compiler's first error, which says more than Bazel's, or else Bazel's first error."""
    lines = [line for line in output.splitlines() if line.strip()]
    for line in lines:
        if _COMPILER_ERROR.search(line) and not line.startswith(("ERROR: ", "WARNING: ")):
            return line.strip()
    errors = [line for line in lines if _BAZEL_ERROR.match(line)]
    for line in errors:
        if not re.search(r"Traceback|An error occurred during|:$", line):
            return line.removeprefix("ERROR: ")[:1000]
    return (errors or lines[-1:] or ["Bazel printed nothing"])[0]
