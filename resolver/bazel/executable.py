"""Finding a Bazel that works."""

import os
import re
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from resolver.errors import BuildError
from resolver.host.cache import cache_dir, created, digest
from resolver.host.files import StrPath
from resolver.host.processes import run_captured

_INSTALL_HINT = "Give --bazel a Bazel that works, or leave it out."
_FIFTY_YEARS = 50 * 365 * 24 * 3600


@dataclass(frozen=True)
class Bazel:
    """A Bazel executable, and the start-up options without which it would not run."""

    executable: str
    startup: tuple[str, ...]
    version: tuple[int, ...]


def find_bazel(
    chosen: StrPath | None = None,
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> Bazel:
    """The Bazel that `chosen` names, or the one on PATH.

    Launchers such as Bazelisk choose a version from the `folder` that they start in, or from
    variables. `environment` holds defaults for those variables.
    """
    names = [os.fspath(chosen)] if chosen else ["bazel", "bazelisk"]
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        where = f"{chosen}: not an executable" if chosen else "Bazel is not on PATH"
        raise BuildError(where, _INSTALL_HINT)
    executable, startup = _without_conda_wrapper(Path(found).absolute())
    environment = {**(environment or {}), **os.environ}
    # `--version` is quick, as it starts no Java, but releases before 0.27 lack it.
    for arguments in (["--version"], [*startup, "version"]):
        try:
            answer = run_captured([executable, *arguments], cwd=folder, env=environment)
        except OSError as error:
            raise BuildError(f"{found}: cannot run it: {error.strerror}", _INSTALL_HINT) from error
        if version := re.search(r"(?:bazel|Build label:) (\d+)\.(\d+)\.(\d+)", answer.stdout):
            return Bazel(executable, startup, tuple(map(int, version.groups())))
    said = (answer.stderr.strip() or answer.stdout.strip() or "nothing").splitlines()[-1]
    raise BuildError(f"{found}: asked for Bazel's version, it said: {said}", _INSTALL_HINT)


def _without_conda_wrapper(found: Path) -> tuple[str, tuple[str, ...]]:
    """Bypass conda-forge's wrapper script, which splits arguments at spaces."""
    prefix = found.resolve().parent.parent
    real = prefix / "bin" / "bazel-real"
    bases = sorted(prefix.glob("share/bazel/install/*/A-server.jar"))
    if not (real.is_file() and bases):
        return str(found), ()
    startup = [f"--install_base={_dated_install_base(prefix, bases[-1].parent)}"]
    if (java := prefix / "lib" / "jvm").is_dir():
        startup.append(f"--server_javabase={java}")
    return str(real), tuple(startup)


def _dated_install_base(prefix: Path, base: Path) -> Path:
    """A copy of conda-forge's install base that Bazel accepts.

    Bazel reports a corrupt installation unless the files are dated at least nine years ahead, and
    the package's fixed dates no longer are. Its programs find their libraries in `../../../../lib`.
    """
    inside = base.relative_to(prefix)

    def fill(copy: Path) -> None:
        shutil.copytree(base, copy / inside)
        (copy / "lib").symlink_to(prefix / "lib")
        future = time.time() + _FIFTY_YEARS
        for path in (copy / inside).rglob("*"):
            os.utime(path, (future, future))

    return created(cache_dir() / "bazel-installs" / digest(str(base)), fill) / inside
