"""The libraries that TensorFlow's core needs, as Debian's source packages.

Debian's compiled archives cannot go into a shared library, as they are not position-independent.
Compiling the sources also lets the linker drop every function that is not called.
"""

import hashlib
import re
import tarfile
from dataclasses import dataclass
from pathlib import Path

from resolver.cache import cache_dir, created, digest
from resolver.errors import BuildError

SUITE = "bookworm"

_NOT_LIBRARY_CODE = re.compile(
    r"(?<![a-z])(unit)?test|benchmark|fuzz|mock|matchers|gentables|print_hash|_win\.cc"
)


@dataclass(frozen=True)
class Package:
    """A source package of Debian 12."""

    name: str
    archive: str
    sha256: str
    wanted: str
    """A regular expression for the files to unpack, below the archive's top folder."""
    edits: tuple[tuple[str, str, str], ...] = ()
    """Each is a file, some text in it, and what replaces that text."""


PACKAGES = (
    Package(
        "abseil",
        "abseil_20220623.1.orig.tar.gz",
        "abfe2897f3a30edaa74bc34365afe3c2a3cd012091a97dc7e008f7016adcd5fe",
        r"absl/(?!flags/.*\.cc).*\.(cc|h|inc)",
    ),
    Package(
        "double-conversion",
        "double-conversion_3.2.1.orig.tar.gz",
        "e40d236343cad807e83d192265f139481c51fc83a1c49e406ac6ce0a0ba7cd35",
        r"double-conversion/.*\.(cc|h)",
    ),
    Package(
        "farmhash",
        "farmhash_0~git20190513.0d859a8.orig.tar.xz",
        "e2fc97337d22a598d1b35697c20a9a9c638abccff2793e2cab12d01eec5bc496",
        r"src/farmhash\.(cc|h)",
    ),
    Package(
        "protobuf",
        "protobuf_3.21.12.orig.tar.gz",
        "930c2c3b5ecc6c9c12615cf5ad93f1cd6e12d0aba862b572e076259970ac3a53",
        # The well-known messages are generated anew, as lite ones.
        r"cmake/libprotobuf-lite\.cmake|src/google/protobuf/("
        r"((io|stubs|compiler|compiler/cpp)/)?\w+\.(cc|h|inc|proto)"
        r"|util/\w+\.h|(descriptor|compiler/plugin)\.pb\.(cc|h))",
        # The generator of messages includes this header, so it cannot wait for a message.
        edits=(
            (
                "src/google/protobuf/util/type_resolver.h",
                "#include <google/protobuf/type.pb.h>",
                "namespace google::protobuf { class Enum; class Type; }",
            ),
        ),
    ),
    Package(
        "re2",
        "re2_20220601+dfsg.orig.tar.xz",
        "3bc61251da3b0b97be40a8a127818c517c62516e4eda11fc901d29496663df54",
        r"re2/[\w-]+\.(cc|h)|util/(\w+\.h|rune\.cc|strutil\.cc)",
        # TensorFlow's RE2 takes a string_view, to which its strings convert.
        edits=(
            (
                "re2/stringpiece.h",
                "  StringPiece(const std::string& str)\n",
                "  template <typename T, typename = decltype(&T::operator std::string_view)>\n"
                "  StringPiece(const T& text) : StringPiece(std::string_view(text)) {}\n"
                "  StringPiece(const std::string& str)\n",
            ),
            (
                "re2/re2.h",
                "  RE2(const std::string& pattern);\n",
                "  RE2(std::string_view pattern) : RE2(StringPiece(pattern)) {}\n"
                "  RE2(const std::string& pattern);\n",
            ),
        ),
    ),
)


def archive_folder() -> Path:
    """Where the packages' archives are looked for."""
    return cache_dir() / "third-party"


def unpacked() -> dict[str, Path]:
    """The folder of each package, by name. All that are missing are named at once."""
    places = {
        p: cache_dir() / "static" / f"{p.name}-{digest(p, _NOT_LIBRARY_CODE.pattern)}"
        for p in PACKAGES
    }
    missing = [
        package.name
        for package, place in places.items()
        if not place.is_dir() and not (archive_folder() / package.archive).is_file()
    ]
    if missing:
        raise BuildError(
            f"the static runtime needs these Debian source packages: {', '.join(missing)}",
            f"In {archive_folder()}, with a deb-src line for {SUITE} among apt's sources, run "
            f"`apt-get source --download-only --tar-only {' '.join(missing)}`. "
            "In a checkout of resolver, `python tools/provision.py third-party` does so.",
        )
    return {package.name: _unpack(package, place) for package, place in places.items()}


def _unpack(package: Package, place: Path) -> Path:
    archive = archive_folder() / package.archive

    def fill(folder: Path) -> None:
        try:
            intact = hashlib.sha256(archive.read_bytes()).hexdigest() == package.sha256
        except OSError as error:
            raise BuildError(
                f"{archive}: cannot read it: {error.strerror}", "Fetch it again."
            ) from error
        if not intact:
            raise BuildError(
                f"{archive}: its SHA-256 is not {package.sha256}", "Delete it, and fetch it again."
            )
        with tarfile.open(archive) as members:
            for member in members:
                name = member.name.removeprefix("./").partition("/")[2]
                spare = name.endswith(".cc") and _NOT_LIBRARY_CODE.search(name)
                wanted = member.isfile() and re.fullmatch(package.wanted, name) and not spare
                if wanted and (content := members.extractfile(member)):
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (folder / name).write_bytes(content.read())
        for name, old, new in package.edits:
            (folder / name).write_text((folder / name).read_text().replace(old, new))

    return created(place, fill)


def lite_sources(protobuf: Path) -> list[str]:
    """The files of protobuf's lite runtime, by protobuf's own list."""
    listing = (protobuf / "cmake" / "libprotobuf-lite.cmake").read_text()
    return re.findall(r"\bsrc/\S+\.cc", listing)
