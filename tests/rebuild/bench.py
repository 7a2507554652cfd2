"""A place to rebuild in, with a cache of its own, and a client that loads what was built."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from resolver.cache import without_spaces
from tests.support import EXAMPLES, run


@dataclass
class Bench:
    cache: Path
    tree: Path
    bazel: Path
    flags: tuple[str, ...] = ()

    @property
    def environment(self):
        return {"RESOLVER_CACHE": str(self.cache)}

    def arguments(self, models, build, *more, flags=()):
        tools = ("--tf", "2.14", "--source", self.tree, "--bazel", self.bazel)
        words = ("rebuild", *models, "--build", build, *tools, *more, "--", *self.flags, *flags)
        return [*map(str, words)]

    def rebuild(self, models, build, *more, flags=()):
        return run(*self.arguments(models, build, *more, flags=flags), env=self.environment)

    def homes(self):
        """Bazel's folders, which are outside a cache whose path has a space."""
        return [without_spaces(home) for home in self.cache.glob("workspaces/*")]

    def processes(self):
        """Those that work in this cache: Bazel's client and server, and compilers."""
        found, places = [], [self.cache, *self.homes()]
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                inside = any(map((folder / "cwd").readlink().is_relative_to, places))
                if inside or os.fsencode(self.cache) in (folder / "cmdline").read_bytes():
                    found.append(int(folder.name))
        return found

    def kill_compiler(self, source):
        """End this bench's compilation of a file, as the kernel does when memory runs out."""
        for pid in self.processes():
            with suppress(OSError):
                command = Path(f"/proc/{pid}/cmdline").read_text()
                if "cc1plus" in command and source in command:
                    os.kill(pid, signal.SIGKILL)
                    return True
        return False

    def is_quiet(self):
        """Whether no process is left, once those that were told to end have done so."""
        for _ in range(50):
            if not self.processes():
                return True
            time.sleep(0.1)
        return False

    def stop(self):
        for file in (f for home in self.homes() for f in home.glob("output/server/server.pid.txt")):
            if (pid := int(file.read_text())) in self.processes():
                os.kill(pid, signal.SIGTERM)
        self.is_quiet()

    def remove(self):
        self.stop()
        for folder in (*self.homes(), self.cache):
            shutil.rmtree(folder, ignore_errors=True)


def copy_client(folder):
    """The BUILD file of a new copy of the example client."""
    return shutil.copytree(EXAMPLES / "native_client", folder / "native_client") / "BUILD"


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def create_model(library, model):
    """The exit status and the messages of `DS_CreateModel`, in a process of its own."""
    script = (
        "import ctypes, os, sys; model = ctypes.c_void_p();"
        "sys.exit(ctypes.CDLL(sys.argv[1]).DS_CreateModel(os.fsencode(sys.argv[2]), "
        "ctypes.byref(model)))"
    )
    return subprocess.run(
        [sys.executable, "-c", script, library, model], capture_output=True, text=True
    )
