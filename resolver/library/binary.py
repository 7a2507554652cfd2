"""What a file's first bytes say about whether it can be loaded here."""

import mmap
import platform
import sys
from pathlib import Path

from resolver.errors import InputError
from resolver.system.files import unreadable

_MACHINES = {3: "i686", 8: "mips", 21: "ppc64le", 22: "s390x", 40: "arm", 62: "x86_64"}
_MACHINES |= {183: "aarch64", 243: "riscv64"}
_ELSEWHERE = "Run this on a machine that can load it, or use `resolver check --build`."
_MACH_O = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_OTHER_KINDS = (
    (b"MZ", "a Windows library", _ELSEWHERE),
    (b"!<arch>", "a static archive", "Link it into a shared library, and give that."),
    (b"PK\x03\x04", "a zip archive, such as a wheel", "Unpack it, and give the .so inside."),
    (b"version https://git-lfs", "a Git LFS pointer", "Run `git lfs pull`."),
)


def require_loadable(path: Path) -> None:
    try:
        with open(path, "rb") as stream:
            head = stream.read(64)
    except OSError as error:
        raise unreadable(path, error) from error
    if head.startswith(_MACH_O) and sys.platform == "darwin":
        return
    for magic, kind, hint in (*_OTHER_KINDS, (_MACH_O, "a macOS library", _ELSEWHERE)):
        if head.startswith(magic):
            raise InputError(f"{path}: this file is {kind}", hint)
    if not head.startswith(b"\x7fELF") or len(head) < 64:
        what = "not a shared library" if head else "empty"
        raise InputError(f"{path}: this file is {what}", "Give a library such as libdeepspeech.so.")
    number = int.from_bytes(head[18:20], "big" if head[5] == 2 else "little")
    built_for, here = _MACHINES.get(number, f"machine type {number}"), platform.machine()
    if not here.startswith(built_for):
        raise InputError(
            f"{path}: built for another architecture, {built_for}; this machine is {here}",
            _ELSEWHERE,
        )


def is_tflite_only(path: Path) -> bool:
    """Whether a library that would not answer has TFLite's interpreter, and no op registry."""
    with open(path, "rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        has_tflite = any(data.find(sign) >= 0 for sign in (b"tflite", b"TfLite", b"TFL3"))
        return has_tflite and data.find(b"Op type not registered") < 0
