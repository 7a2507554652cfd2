"""Reading text in UTF-8, UTF-16 or UTF-32, and writing files atomically."""

import importlib.util
import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from resolver.errors import InputError

StrPath = str | os.PathLike[str]


def encoding_of(head: bytes) -> str:
    """The codec for a text that starts with `head`. The codec drops any byte-order mark."""
    return json.detect_encoding(head)


def decode(data: bytes) -> str:
    """`data` as text. Bytes that its encoding does not allow become U+FFFD."""
    return data.decode(encoding_of(data), "replace")


def unreadable(path: StrPath, error: OSError) -> InputError:
    """The error for a file that the system would not let us read."""
    # Windows reports a folder as a file that may not be read.
    kind = IsADirectoryError if sys.platform == "win32" and os.path.isdir(path) else type(error)
    hints: dict[type[OSError], str] = {
        FileNotFoundError: "Check the path.",
        IsADirectoryError: "Name a file inside it.",
        PermissionError: "Check the file's permissions.",
    }
    return InputError(
        f"{path}: cannot read it: {error.strerror or error}",
        hints.get(kind, "Check the path and the disk."),
    )


def read_bytes(path: StrPath, limit: int) -> bytes:
    """The content of a file or pipe, which is refused if it has more than `limit` bytes."""
    # One `read(limit)` would allocate the whole limit, however small the file is.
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


def require_not_input(output: StrPath, inputs: Iterable[StrPath]) -> None:
    """Refuse an output that is one of the inputs, by any path or link. `-` is standard input."""
    for given in inputs:
        with suppress(OSError):
            status = os.stat(0 if given == "-" else given)
            if os.path.isfile(output) and os.path.samestat(os.stat(output), status):
                raise InputError(
                    f"{output}: writing it would replace the input {given}",
                    "Give the output another name.",
                )


def require_writable(path: StrPath) -> None:
    """Refuse a read-only file, which a rename or the root user could otherwise overwrite."""
    if os.path.isfile(path) and not (os.stat(path).st_mode & 0o222 and os.access(path, os.W_OK)):
        raise InputError(
            f"{path}: this file is read-only",
            "It was left as it is. Make it writable, with chmod u+w, and run the command again.",
        )


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Hold an exclusive lock on one of the user's folders, and leave no file in it."""
    if importlib.util.find_spec("fcntl") is None:
        # Windows cannot lock a folder. There, filelock removes its file afterwards.
        import filelock

        with filelock.FileLock(folder / ".resolver.lock"):
            yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def write_atomically(path: StrPath, data: bytes) -> None:
    """Replace a file in one step, through symbolic links, and keep its mode and owner."""
    require_writable(path)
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
            if sys.platform != "win32":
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
