"""Inspect a library's file without loading it: its format, dependencies and entry points."""

import mmap
import platform
import re
import sys
from pathlib import Path

from resolver.errors import InputError
from resolver.host import elf
from resolver.host.files import unreadable

ENTRY_POINTS = ("DS_CreateModel", "STT_CreateModel")

_MANGLED = re.compile("|".join(f"_Z{len(name)}{name}" for name in ENTRY_POINTS))
# The ELF machine names that are not a prefix of what `uname -m` prints.
_MACHINES = {"EM_386": "i686"}
_ELSEWHERE = "Run this on a machine that can load it, or use `resolver check --build`."
_MACH_O = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_ARCHIVE = b"!<arch>"
_OTHER_KINDS = (
    (b"MZ", "a Windows library", _ELSEWHERE),
    (_ARCHIVE, "a static archive", "Link it into a shared library, and give that."),
    (b"PK\x03\x04", "a zip archive, such as a wheel", "Unpack it, and give the .so inside."),
    (b"version https://git-lfs", "a Git LFS pointer", "Run `git lfs pull`."),
)


def require_loadable(path: Path) -> None:
    """Refuse a file that this process could not load."""
    if sys.platform == "darwin" and _head(path).startswith(_MACH_O):
        return
    require_elf(path)
    with elf.opened(path) as library:
        built_for = _MACHINES.get(library.machine, library.machine.removeprefix("EM_").lower())
        needs_musl = library.needs_musl
    here = platform.machine()
    if platform.system() != "Linux":
        cause = "built for Linux"
    elif not here.startswith(built_for):
        cause = f"built for another architecture, {built_for}; this machine is {here}"
    elif needs_musl and platform.libc_ver()[0] == "glibc":
        cause = "built for musl; this machine has glibc"
    else:
        return
    raise InputError(f"{path}: {cause}", _ELSEWHERE)


def is_loadable(path: Path) -> bool:
    try:
        require_loadable(path)
    except InputError:
        return False
    return True


def require_elf(path: Path) -> None:
    head = _head(path)
    for magic, kind, hint in (*_OTHER_KINDS, (_MACH_O, "a macOS library", _ELSEWHERE)):
        if head.startswith(magic):
            raise InputError(f"{path}: this file is {kind}", hint)
    if not head.startswith(b"\x7fELF") or len(head) < 64:
        what = "not a shared library" if head else "empty"
        raise InputError(f"{path}: this file is {what}", "Give a library such as libdeepspeech.so.")


def is_archive(path: Path) -> bool:
    return _head(path).startswith(_ARCHIVE)


def needed_beside(path: Path) -> dict[str, Path]:
    """The library's transitive dependencies that are in its own folder, by name."""
    found: dict[str, Path] = {}
    folders = (path.absolute().parent, path.resolve().parent)
    pending = [path] if is_elf(path) else []
    for each in pending:
        with elf.opened(each) as library:
            names = [name for name in library.needed if name not in found and "/" not in name]
        for name in names:
            if beside := next((f / name for f in folders if is_elf(f / name)), None):
                found[name] = beside
                pending.append(beside)
    return found


def mangled_entry_points(path: Path) -> list[str]:
    """The entry points that have C++ linkage, as they do up to DeepSpeech 0.4."""
    if not is_elf(path):
        return []
    with elf.opened(path) as library:
        return sorted(filter(_MANGLED.match, library.exported))


def is_tflite_only(path: Path) -> bool:
    """Whether a library contains TFLite's interpreter but no TensorFlow op registry."""
    has_tflite = any(_contains(path, marker) for marker in (b"tflite", b"TfLite", b"TFL3"))
    return has_tflite and not _contains(path, b"Op type not registered")


def is_reduced_libtensorflow(path: Path) -> bool:
    """Whether `resolver build` made it. This text is in native/c_api/error_advice.cc."""
    return is_elf(path) and _contains(path, b"This is a reduced build of TensorFlow")


def has_grappler(path: Path) -> bool:
    """Whether the library or a dependency beside it contains Grappler. Mobile builds do not."""
    files = filter(is_elf, (path, *needed_beside(path).values()))
    return any(_contains(file, b"AddOpsRewrite") for file in files)


def _contains(path: Path, text: bytes) -> bool:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(text) >= 0


def is_elf(path: Path) -> bool:
    return path.is_file() and _head(path).startswith(b"\x7fELF")


def _head(path: Path) -> bytes:
    try:
        with open(path, "rb") as stream:
            return stream.read(64)
    except OSError as error:
        raise unreadable(path, error) from error
