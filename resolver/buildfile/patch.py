"""A set of file changes, which can be printed as a diff or written to disk."""

import difflib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from resolver.buildfile.source import MAX_BYTES
from resolver.errors import InputError
from resolver.host.files import locked_folder, read_bytes, require_writable, write_atomically
from resolver.host.quoting import string_literal
from resolver.plan import Gap


@dataclass(frozen=True)
class FileChange:
    path: Path
    before: bytes
    after: bytes


@dataclass(frozen=True)
class Patch:
    files: tuple[FileChange, ...]
    """The changed files. The client's BUILD file comes last, as it refers to the others."""
    rule: str
    """The rule that holds the deps."""
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()
    """The needs that no dep can satisfy."""
    notes: tuple[str, ...] = ()
    registering: tuple[str, ...] = ()
    """The deps that give the patched rule its kernels and ops, in its plainest configuration."""

    def diff(self, base: Path) -> bytes:
        """A unified diff that `git apply` and `patch -p1` accept in the folder `base`."""
        return b"".join(_diff(change, base) for change in self.files)

    def write(self) -> None:
        """Replace each file atomically. Fails if a file has changed since it was read."""
        for change in self.files:
            require_writable(change.path)
        for change in self.files:
            with locked_folder(change.path.resolve().parent):
                current = read_bytes(change.path, MAX_BYTES)
                if current == change.before:
                    write_atomically(change.path, change.after)
                elif current != change.after:
                    raise InputError(
                        f"{change.path}: it changed while the patch was being made",
                        "It was left as it is. Run the command again.",
                    )


def _diff(change: FileChange, base: Path) -> bytes:
    # git refuses a path that goes through a symbolic link.
    relative = Path(os.path.relpath(change.path.resolve(), base.resolve())).as_posix()
    names = [f"{side}/{relative}" for side in "ab"]
    if re.search(r'["\\\x00-\x1f]', relative):
        names = list(map(string_literal, names))
    old, new = (os.fsencode(name + "\t" * (" " in name)) for name in names)
    lines = difflib.diff_bytes(
        difflib.unified_diff, _lines(change.before), _lines(change.after), old, new
    )
    ending = b"\n\\ No newline at end of file\n"
    return b"".join(line if line.endswith(b"\n") else line + ending for line in lines)


def _lines(data: bytes) -> list[bytes]:
    return re.findall(rb"[^\n]*\n|[^\n]+", data)
