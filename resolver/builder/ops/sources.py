"""The files of `--op-source` and their own headers, as copies that compile anywhere.

Each copy gets a plain path, and its `#include` lines are rewritten to the paths of other copies.
So no include folders are needed, and a library holds no path of this machine.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from resolver.errors import InputError
from resolver.host.cache import digest
from resolver.host.files import StrPath, encoding_of, read_bytes
from resolver.host.quoting import string_literal
from resolver.traversal import reachable

FOLDER = "custom/kernels/"
"""Where the copies are, as if they were files of TensorFlow's tree."""

_COMPILED = (".cc", ".cpp", ".cxx", ".c++", ".C", ".c")
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".inc", ".inl")
_INCLUDE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*)(["<])([^">\n]+)[">]', re.MULTILINE)
# In TensorFlow's workspace, ICU's headers are also found by their paths in ICU's repository.
_ICU_FOLDER = "icu4c/source/common/"
_LARGEST_FILE = 64 << 20


@dataclass(frozen=True)
class OpSources:
    files: Mapping[str, str]
    """The text of each copy, by its path."""
    compiled: Sequence[str]
    """The copies that are not headers."""

    def text_with_headers(self, source: str) -> str:
        """The text of a copy, and of the copies that it includes."""

        def included(name: str) -> list[str]:
            return [name for *_, name in _INCLUDE.findall(self.files[name]) if name in self.files]

        return "\n".join(self.files[name] for name in reachable([source], included))


NO_SOURCES = OpSources({}, ())


def check_sources(paths: Sequence[StrPath]) -> None:
    """Refuse what is not C or C++ that can be read."""
    for path in map(Path, paths):
        if path.suffix not in (*_COMPILED, *_HEADERS) and not path.is_dir():
            raise InputError(
                f"{path}: --op-source takes C++ and C files, such as .cc, .cpp, .c and .h",
                "Give a compiled library to --op-library. CUDA's files are not needed.",
            )
        _text_of(path)
    if paths and not any(Path(path).suffix in _COMPILED for path in paths):
        raise InputError(
            f"{paths[0]}: a header alone gives nothing to compile",
            "Give --op-source the op's .cc files too.",
        )


def read_sources(paths: Sequence[StrPath], tensorflow_headers: Path) -> OpSources:
    """Copy the files, and the headers that they include and that are not TensorFlow's."""
    given = list(dict.fromkeys(Path(path).resolve() for path in paths))
    text_of = cache(_text_of)
    near = list(dict.fromkeys(_near_folders(paths)))
    above = [folder for path in paths for folder in Path(os.path.abspath(path)).parents]
    headers = [path for path in given if path.suffix in _HEADERS]

    @cache
    def locate(includer: Path, bracket: str, name: str) -> Path | None:
        is_quoted = bracket == '"'
        places = [includer.parent / name] if is_quoted else []
        if not os.path.isfile(tensorflow_headers / name):
            places += [header for header in headers if str(header).endswith("/" + name)]
            places += [folder / name for folder in (*near, *(above if is_quoted else ()))]
        return next((place.resolve() for place in places if os.path.isfile(place)), None)

    def own_headers(path: Path) -> Iterator[Path]:
        found = (locate(path, *include[1:]) for include in _INCLUDE.findall(text_of(path)))
        return filter(None, found)

    compiled = [path for path in given if path.suffix in _COMPILED]
    own = list(reachable(compiled, own_headers))
    top = os.path.commonpath([path.parent for path in own])
    names = {path: os.path.relpath(path, top) for path in own}
    copies = {path: _path_of_copy(name) for path, name in names.items()}

    def copy_of(path: Path) -> str:
        def redirected(include: re.Match[str]) -> str:
            if header := locate(path, include[2], include[3]):
                return f'{include[1]}"{copies[header]}"'
            return include[0].replace(_ICU_FOLDER, "")

        # Compilers and __FILE__ then name the user's file, and not the copy.
        return f"#line 1 {string_literal(names[path])}\n{_INCLUDE.sub(redirected, text_of(path))}\n"

    return OpSources({copies[path]: copy_of(path) for path in own}, [copies[p] for p in compiled])


def _near_folders(paths: Sequence[StrPath]) -> Iterator[Path]:
    """The folders that a project's own build would most likely name with -I."""
    for path in paths:
        folder = Path(os.path.abspath(path)).parent
        yield from (folder / "include", folder.parent / "include")


def _path_of_copy(name: str) -> str:
    plain = re.sub(r"[^\w.]", "_", os.path.basename(name), flags=re.ASCII)
    return f"{FOLDER}{digest(name)[:8]}/{plain}"


def _text_of(path: Path) -> str:
    """Bytes that are not UTF-8 are kept, since they may be in string literals."""
    data = read_bytes(path, _LARGEST_FILE)
    try:
        return data.decode(encoding_of(data), "surrogateescape")
    except UnicodeError as error:
        raise InputError(f"{path}: this is not text", "Save the source as UTF-8.") from error
