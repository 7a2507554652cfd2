"""Finds and unpacks the model inside a zip or tar archive."""

import atexit
import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, NamedTuple

from resolver.errors import InputError
from resolver.model import unsupported
from resolver.model.file_names import GRAPH_SUFFIXES, SAVED_MODEL_NAMES, newest_version
from resolver.model.wire import Source

MAX_UNPACKED_BYTES = 16 << 30

_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError)
# zipfile raises these for an encrypted member, and for a compression that it lacks.
_UNSUPPORTED = (RuntimeError, NotImplementedError)
_UNPACK = "Unpack it, and give the model that you mean."


class _Member(NamedTuple):
    size: int
    open: Callable[[], IO[bytes] | None]


@contextmanager
def unpacked_graph(path: str, stream: IO[bytes]) -> Iterator[tuple[str, IO[bytes], list[str]]]:
    """The name of the archive's graph, a temporary copy of that file alone, and any notes."""
    with tempfile.TemporaryFile() as copy:
        with _members(path, stream) as members:
            name, notes = _choose(path, members)
            _check_size(path, members[name].size)
            _copy(members[name], copy)
        yield str(name), copy, notes


@cache
def unpacked_model(path: Path) -> Path:
    """Unpack the model and the files beside it. They are removed when this process ends."""
    root = Path(tempfile.mkdtemp(prefix="resolver-model-"))
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    with open(path, "rb") as stream, _members(str(path), stream) as members:
        chosen, _ = _choose(str(path), members)
        wanted = {name: each for name, each in members.items() if chosen.parent in name.parents}
        _check_size(str(path), sum(member.size for member in wanted.values()))
        for name, member in wanted.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            with open(root / name, "wb") as copy:
                _copy(member, copy)
    return root / (chosen.parent if _is_saved_model(chosen) else chosen)


@contextmanager
def _members(path: str, stream: IO[bytes]) -> Iterator[dict[PurePosixPath, _Member]]:
    """The archive's regular files, without links or names that would escape its folder."""
    source = Source(stream)
    is_zip = source.read(0, 2) == b"PK"
    stream.seek(0)
    try:
        with zipfile.ZipFile(stream) if is_zip else tarfile.open(fileobj=stream) as archive:
            members = {}
            for written, member in _listed(archive):
                name = PurePosixPath(written.replace("\\", "/").lstrip("/"))
                # macOS adds a `._` file of metadata for each file that it packs.
                if name.name and not _escapes(name) and not name.name.startswith("._"):
                    members[name] = member
            if not any(map(_is_graph, members)):
                unsupported.reject_known_format(path, source)
            yield members
    except (*_DAMAGE, *_UNSUPPORTED) as error:
        cause = str(error).splitlines()[0].rstrip(":")
        raise InputError(
            f"{path}: this compressed file is truncated, damaged or not an archive: {cause}",
            "Download it again, or unpack it and give the model inside.",
        ) from error


def _escapes(name: PurePosixPath) -> bool:
    """On Windows, a part such as `D:` starts the path again, on that drive."""
    return any(part == ".." or PureWindowsPath(part).drive for part in name.parts)


def _listed(archive: zipfile.ZipFile | tarfile.TarFile) -> Iterator[tuple[str, _Member]]:
    if isinstance(archive, zipfile.ZipFile):
        for info in archive.infolist():
            if not info.is_dir():
                yield info.filename, _Member(info.file_size, partial(archive.open, info))
    else:
        for entry in archive:
            if entry.isfile():
                yield entry.name, _Member(entry.size, partial(archive.extractfile, entry))


def _choose(path: str, names: Collection[PurePosixPath]) -> tuple[PurePosixPath, list[str]]:
    """Choose the graph most likely to be deployed. Two of the same format are an error."""
    graphs = sorted(filter(_is_graph, names), key=lambda name: (_rank(name), name))
    saved = [name.parent for name in graphs if _is_saved_model(name)]
    # A SavedModel's folder holds other .pb files, which are not graphs.
    graphs = [name for name in graphs if _is_saved_model(name) or name.parent not in saved]
    best = [name for name in graphs if _rank(name) == _rank(graphs[0])]
    if len({name.parent.parent for name in best}) == 1 and saved:
        newest = newest_version(name.parent.name for name in best)
        best = [name for name in best if name.parent.name == newest] or best
    if len(best) != 1:
        problem = f"several models: {_listing(best)}" if best else "no model"
        raise InputError(f"{path}: this archive holds {problem}", _UNPACK)
    others = [name for name in graphs if name != best[0]]
    return best[0], [f"{best[0]} was read, and not {_listing(others)}."] if others else []


def _is_saved_model(name: PurePosixPath) -> bool:
    return name.name.lower() in SAVED_MODEL_NAMES


def _is_graph(name: PurePosixPath) -> bool:
    return name.suffix.lower() in GRAPH_SUFFIXES


def _rank(name: PurePosixPath) -> tuple[bool, int]:
    return not _is_saved_model(name), GRAPH_SUFFIXES.index(name.suffix.lower())


def _listing(names: list[PurePosixPath]) -> str:
    return ", ".join(map(str, names[:5])) + ", ..." * (len(names) > 5)


def _check_size(path: str, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path}: over a limit: it unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB", _UNPACK
        )


def _copy(member: _Member, target: IO[bytes]) -> None:
    content = member.open()
    assert content, "only plain files are listed"
    with content:
        shutil.copyfileobj(content, target)
    target.flush()
