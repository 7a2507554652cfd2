"""Reading text as people save it, writing without ever leaving half a file, and the cache."""

import codecs
import os
from contextlib import suppress
from pathlib import Path

from resolver.errors import InputError

StrPath = str | os.PathLike[str]

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


def detect_encoding(head: bytes) -> tuple[str, bytes]:
    """The encoding of a text that starts with `head`, and its byte-order mark, if it has one."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding, mark
    pairs = min(len(head), 512) // 2
    even, odd = head[0 : 2 * pairs : 2].count(0), head[1 : 2 * pairs : 2].count(0)
    if pairs >= 4 and min(even, odd) <= pairs // 16 and max(even, odd) >= 0.8 * pairs:
        return ("utf-16-le" if odd > even else "utf-16-be"), b""
    return "utf-8", b""


def decode(data: bytes) -> str:
    """`data` as text. Bytes that its encoding does not allow become U+FFFD."""
    encoding, mark = detect_encoding(data[:512])
    return data[len(mark) :].decode(encoding, "replace")


def unreadable(path: StrPath, error: OSError) -> InputError:
    """The error for a file that the system would not let us read."""
    hints: dict[type[OSError], str] = {
        FileNotFoundError: "Check the path.",
        IsADirectoryError: "Name a file inside it.",
        PermissionError: "Check the file's permissions.",
    }
    return InputError(
        f"{path}: cannot read it: {error.strerror or error}",
        hints.get(type(error), "Check the path and the disk."),
    )


def read_bytes(path: StrPath, limit: int) -> bytes:
    """The content of a file or pipe, which is refused if it has more than `limit` bytes."""
    chunks: list[bytes] = []
    size = 0
    try:
        with open(path, "rb") as stream:
            while size <= limit and (chunk := stream.read(1 << 20)):
                chunks.append(chunk)
                size += len(chunk)
    except OSError as error:
        raise unreadable(path, error) from error
    if size > limit:
        raise InputError(
            f"{path}: larger than the limit of {limit >> 20} MiB for this kind of file",
            "Check that this is the file you meant.",
        )
    return b"".join(chunks)


def write_atomically(path: StrPath, data: bytes) -> None:
    """Replace a file in one step, through symbolic links, and keep its mode and owner."""
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".{target.name[:100]}.{os.urandom(6).hex()}.tmp")
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A device or a pipe is written to, never replaced.
            Path(path).write_bytes(data)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(scratch, "xb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        with suppress(FileNotFoundError):
            status = target.stat()
            scratch.chmod(status.st_mode)
            with suppress(PermissionError):
                os.chown(scratch, status.st_uid, status.st_gid)
        os.replace(scratch, target)
    except OSError as error:
        raise InputError(
            f"{path}: cannot write it: {error.strerror or error}",
            "The file is as it was. Check the folder's permissions and the free space.",
        ) from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def cache_dir() -> Path:
    """Where indexes and build caches are kept. The folder may not exist yet."""
    if chosen := os.environ.get("RESOLVER_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "resolver"
