"""The keys, such as a version, that a client's genrules read from Bazel's workspace status."""

import re
import shlex
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from resolver.bazel.invocation import STATUS_FLAG
from resolver.builder.products.client.project import Project
from resolver.host.files import decode

_PRINTS_A_KEY = re.compile(r"\b(?:echo|printf) +[\"']?STABLE_\w+|^STABLE_\w+ ", re.MULTILINE)
# Runs the script with its `set -e` turned off.
_LENIENT = 'set() { builtin set "$@"; builtin set +e; }; source "$0"'


def status_script(project: Project) -> Path | None:
    """The package's script that prints such keys, relative to the workspace."""
    for path in sorted((project.root / project.package).glob("*status*")):
        if path.is_file() and _PRINTS_A_KEY.search(decode(path.read_bytes())):
            return Path(project.package, path.name)
    return None


def status_flags(project: Project, scratch: Path, on_note: Callable[[str], None]) -> Sequence[str]:
    """Run the script in the user's workspace, whose git history it reads, and keep its keys."""
    script = status_script(project)
    if script is None:
        return ()

    def run(*how: str) -> "subprocess.CompletedProcess[bytes]":
        command = ("bash", *how, str(script))
        return subprocess.run(
            command, cwd=project.root, stdin=subprocess.DEVNULL, capture_output=True
        )

    if (result := run()).returncode:
        # A shallow clone or an unpacked archive has no tag for `git describe`.
        result = run("-c", _LENIENT)
        empty = re.findall(r"^(\w+) *$", decode(result.stdout), re.MULTILINE)
        on_note(f"{project.root / script} fails here, so these are empty: {', '.join(empty)}.")
    (scratch / "status.txt").write_bytes(result.stdout)
    return (f"{STATUS_FLAG}cat {shlex.quote(str(scratch / 'status.txt'))}",)
