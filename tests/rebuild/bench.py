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

from resolver.host.cache import without_spaces
from tests.support import EXAMPLES, run


@dataclass
class Bench:
    cache: Path
    tree: Path
    bazel: Path
    flags: tuple[str, ...] = ()
    options: tuple[str, ...] = ()

    @property
    def environment(self):
        return {"RESOLVER_CACHE": str(self.cache)}

    def arguments(self, models, build, *more, flags=()):
        tools = ("--tf", "2.14", "--source", self.tree, "--bazel", self.bazel)
        words = (
            "rebuild",
            *models,
            "--build",
            build,
            *tools,
            *self.options,
            *more,
            "--",
            *self.flags,
            *flags,
        )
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


_OLD_CODE = """
#include <algorithm>
#include <iterator>
static_assert(__cplusplus == 201402L, "TensorFlow 2.3 compiles its clients as C++14");

// As in OpenFst: a template that names a member which does not exist, and is never instantiated.
template <typename T> struct Table { int Size(const Table<T>& other) { return other.absent_; } };
void Shuffle(int* first, int* last) { register int* end = last; std::random_shuffle(first, end); }

// As in KenLM: an iterator through which nothing can be written while it is const.
struct Iterator : std::iterator<std::random_access_iterator_tag, int> {
  int* at;
  int& operator*() { return *at; }
  const int& operator*() const { return *at; }
  int& operator[](long n) const { return at[n]; }
  Iterator& operator+=(long n) { at += n; return *this; }
  Iterator& operator-=(long n) { return *this += -n; }
  Iterator& operator++() { return *this += 1; }
  Iterator& operator--() { return *this -= 1; }
  Iterator operator+(long n) const { return Iterator(*this) += n; }
  Iterator operator-(long n) const { return *this + -n; }
  long operator-(Iterator other) const { return at - other.at; }
#define COMPARE(op) bool operator op(Iterator other) const { return at op other.at; }
  COMPARE(==) COMPARE(!=) COMPARE(<) COMPARE(>) COMPARE(<=) COMPARE(>=)
};
void Sort(Iterator first, Iterator last) { std::sort(first, last); }
"""


def copy_client(folder, old_code=False):
    """The BUILD file of a new copy of the example client. `old_code` adds a library of C++14."""
    build = shutil.copytree(EXAMPLES / "native_client", folder / "native_client") / "BUILD"
    if old_code:
        build.with_name("old.cc").write_text(_OLD_CODE)
        text = build.read_text().replace('[":deepspeech_bundle"]', '[":deepspeech_bundle", ":old"]')
        rule = 'cc_library(name = "old", srcs = ["old.cc"], copts = ["-fvisibility=hidden"])\n'
        build.write_text(text + rule)
    return build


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
