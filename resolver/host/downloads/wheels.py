"""Installing pinned wheels, from the index that this machine's pip is set to use."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from resolver.errors import BuildError
from resolver.host.downloads import pins
from resolver.host.downloads.download import Transferred
from resolver.host.downloads.logins import without_secrets
from resolver.host.downloads.mirrors import own_mirror
from resolver.host.processes import started

_PROGRESS = re.compile(r"Progress (\d+) of (\d+)")
_INSTALL = (
    *("install", "--no-deps", "--require-hashes", "--only-binary=:all:", "--no-user"),
    *("--no-cache-dir", "--disable-pip-version-check", "--no-input", "--progress-bar=raw"),
    *("--root-user-action=ignore", "--no-warn-script-location"),
)


def install(
    group: str,
    folder: Path,
    transferred: Transferred,
    python: Path | None = None,
    options: Sequence[str] = (),
) -> None:
    """Install into the environment of `python`, or else straight into `folder`.

    `options` are for pip, and may choose the wheels of another platform.
    """
    pip = [sys.executable, "-m", "pip", *(["--python", str(python)] if python else []), *_INSTALL]
    pip += [*options, *([] if python else ["--target", str(folder)])]
    # Every user of the machine can read a command line, so the address is not put there.
    mirrored = [{"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": own_mirror()}] if own_mirror() else []
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        requirements = Path(scratch, "requirements.txt")
        requirements.write_text("\n".join(pins.wheel_requirements(group)))
        for source in (*mirrored, {}):
            errors = _run([*pip, "-r", str(requirements)], source, scratch, transferred)
            if not errors:
                return
    raise BuildError(
        f"pip could not install {group}: {without_secrets(errors)}",
        "Check the network and `pip config list`, or set RESOLVER_MIRROR to a folder or an address "
        "that has the wheels.",
    )


def _run(
    command: Sequence[str], settings: dict[str, str], scratch: str, transferred: Transferred
) -> str:
    """Run pip. Returns its error messages, or an empty string if it succeeded."""
    # The user's constraints and paths are for their own environment, and not for this one.
    environment = {**os.environ, **settings, "TMPDIR": scratch, "PIP_CONSTRAINT": os.devnull}
    environment |= {"PYTHONPATH": "", "PIP_REQUIRE_VIRTUALENV": "false"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    lines = ["it printed nothing"]
    with started(command, env=environment, **pipes) as child:
        for raw in child.stdout or ():
            if counts := _PROGRESS.match(line := raw.decode(errors="replace").strip()):
                transferred(int(counts[1]), int(counts[2]))
            elif line:
                lines.append(line)
        child.wait()
    errors = [line for line in lines if line.startswith("ERROR")] or lines[-1:]
    return " ".join(errors) if child.returncode else ""
