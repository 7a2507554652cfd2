"""The libraries that TensorFlow's core and kernels need, which are compiled from their source.

A distribution's compiled archives serve one platform, and cannot go into a shared library as they
are not position-independent. Compiling also lets the linker drop every function that is not called.
"""

import re
import tarfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from resolver.builder.tf_2_14.xnnpack import MICROKERNELS
from resolver.host.cache import digest
from resolver.host.downloads import Artifact, pins
from resolver.host.downloads.download import Transferred, download

_NOT_LIBRARY_CODE = re.compile(
    r"(?<![a-z])(unit)?test|benchmark|fuzz|mock|matchers|gentables|print_hash|_win\.cc"
)
_LICENCE = r"(LICENSE(\.md)?|COPYING|README\.ijg)"


@dataclass(frozen=True)
class Package:
    """A source archive, and what is compiled of it."""

    name: str
    wanted: str
    """A regular expression for the files to unpack, below the archive's top folder."""
    edits: tuple[tuple[str, str, str], ...] = ()
    """Each is a file, some text in it, and what replaces that text."""
    renames: tuple[tuple[str, str], ...] = ()
    """Each is a file, after its edits, and the name under which the code includes it."""
    includes: tuple[str, ...] = (".",)
    defines: tuple[str, ...] = ()
    header: str = ""
    """A regular expression. The library is compiled only for a file that includes such a header."""
    adapter: str = ""
    """A header of `native/optional` that is included ahead of those files."""
    needs: tuple[str, ...] = ()
    local_defines: tuple[str, ...] = ()
    batched: bool = True
    """Whether its C++ files can be compiled as one."""
    is_hot: bool = False
    """Whether a model's time may go into it, so that it is compiled for speed and not for size."""
    top_folder: str = "[^/]*"
    """Matches the folder that holds everything, in those of its archives that have one."""

    @property
    def artifact(self) -> Artifact:
        archive, wanted = pins.archive(self.name), f"{self.wanted}|{_LICENCE}"
        content = digest(
            archive[0].sha256, wanted, self.edits, self.renames, _NOT_LIBRARY_CODE.pattern
        )
        return Artifact(
            f"the source of {self.name}",
            f"static/{self.name}-{content}",
            partial(_unpack, self),
            archive,
        )


def _filled(file: str, **values: str) -> tuple[tuple[str, str, str], ...]:
    """The edits with which CMake would configure a file."""
    settings = [(file, f"@{name}@", value) for name, value in values.items()]
    return (*settings, (file, "#cmakedefine", "#define"))


PACKAGES = (
    Package(
        "abseil",
        r"absl/(?!(flags|random)/.*\.cc).*\.(cc|h|inc)",
        # CVE-2025-0838: the size of a huge hash table overflows. TensorFlow needs this old release.
        edits=(
            (
                "absl/container/internal/raw_hash_set.h",
                "  void initialize_slots() {\n",
                "  void initialize_slots() {\n"
                "    if (capacity_ > ~size_t{0} / 4 / sizeof(slot_type)) __builtin_abort();\n",
            ),
        ),
    ),
    Package("double-conversion", r"double-conversion/.*\.(cc|h)"),
    Package("farmhash", r"src/farmhash\.(cc|h)", includes=("src",)),
    Package(
        "protobuf",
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
        includes=("src",),
    ),
    Package(
        "re2",
        r"re2/(?!\w+_groups\.cc|unicode_casefold\.cc)[\w-]+\.(cc|h)|util/(\w+\.h|rune\.cc|strutil\.cc)",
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
        header=r"re2/re2\.h",
        needs=("re2-tables",),
    ),
    # Debian strips Unicode's tables from the last RE2 that needs no newer Abseil than TensorFlow's.
    Package(
        "re2-tables",
        r"re2/(\w+_groups|unicode_casefold)\.(cc|h)|util/utf\.h",
        header=r"re2/re2\.h",
        includes=(),
        batched=False,
    ),
    Package("zlib", r"(?!gz\w+\.c)\w+\.[ch]", header=r"zlib\.h"),
    Package(
        "snappy",
        r"snappy(-internal|-sinksource|-stubs-internal|-stubs-public)?\.(cc|h|h\.in)",
        edits=(("snappy-stubs-public.h.in", "${HAVE_SYS_UIO_H_01}", "1"),),
        renames=(("snappy-stubs-public.h.in", "snappy-stubs-public.h"),),
        # A checkpoint's index, which most models have, is served by a much smaller decoder.
        header=r".*/(snappy_(in|out)put\w+|compression_utils|snapshot_utils)\.cc",
        adapter="snappy_codec.h",
    ),
    Package(
        "libpng",
        r"png(?!test)\w*\.[ch]|scripts/pnglibconf\.h\.prebuilt",
        renames=(("scripts/pnglibconf.h.prebuilt", "pnglibconf.h"),),
        defines=("PNG_ARM_NEON_OPT=0",),
        header=r"png\.h",
        needs=("zlib",),
    ),
    Package(
        "giflib",
        r"(dgif_lib|gif_err|gif_hash|gifalloc|openbsd-reallocarray)\.c|gif_\w+\.h",
        # CVE-2026-23868: a copy that fails halfway frees the buffers of its original.
        edits=(
            (
                "gifalloc.c",
                "memcpy((char *)sp, CopyFrom, sizeof(SavedImage));",
                "*sp = (SavedImage){CopyFrom->ImageDesc}; sp->ImageDesc.ColorMap = NULL;",
            ),
            (
                "gifalloc.c",
                "memcpy(sp->ExtensionBlocks,",
                "sp->ExtensionBlockCount = CopyFrom->ExtensionBlockCount;"
                "memcpy(sp->ExtensionBlocks,",
            ),
        ),
        header=r"gif_lib\.h",
    ),
    Package(
        "libjpeg-turbo",
        r"(?!jpegtran|\w+-tj)j\w+\.(c|h|h\.in)",
        edits=(
            ("jconfig.h.in", "#cmakedefine WITH_SIMD 1", ""),
            ("jconfigint.h.in", "#cmakedefine HAVE_INTRIN_H", ""),
            ("jconfig.h.in", "#cmakedefine RIGHT_SHIFT_IS_UNSIGNED 1", ""),
            *_filled(
                "jconfig.h.in",
                JPEG_LIB_VERSION="62",
                VERSION="2.1.5",
                LIBJPEG_TURBO_VERSION_NUMBER="2001005",
                BITS_IN_JSAMPLE="8",
            ),
            *_filled(
                "jconfigint.h.in",
                INLINE="inline",
                THREAD_LOCAL="__thread",
                SIZE_T="__SIZEOF_SIZE_T__",
            ),
        ),
        renames=(
            *((f"{name}.h.in", f"{name}.h") for name in ("jconfig", "jconfigint", "jversion")),
        ),
        header=r"jpeglib\.h",
        is_hot=True,
    ),
    Package(
        "icu",
        r"source/common/(unicode/)?\w+\.(cpp|h)|source/stubdata/stubdata\.(cpp|h)",
        includes=("source/common",),
        defines=(
            "U_STATIC_IMPLEMENTATION",
            "UCONFIG_NO_BREAK_ITERATION=1",
            "UCONFIG_NO_LEGACY_CONVERSION=1",
            "UCONFIG_NO_SERVICE=1",
            "UCONFIG_NO_IDNA=1",
            "UCONFIG_NO_FILE_IO=1",
            "U_CHARSET_IS_UTF8=1",
            "U_ENABLE_DYLOAD=0",
        ),
        local_defines=("U_COMMON_IMPLEMENTATION",),
        batched=False,
        header=r"unicode/\w+\.h",
    ),
    # No file of TensorFlow includes its header. `fused_kernels` compiles some of its microkernels.
    Package(
        "xnnpack",
        r"include/xnnpack\.h|src/[\w-]+/[\w-]+\.h|"
        + "|".join(re.escape(each.path) for files in MICROKERNELS.values() for each in files),
        edits=(("include/xnnpack.h", '#include "pthreadpool.h"', "typedef void* pthreadpool_t;"),),
        header=r"xnnpack\.h",
        top_folder=r"XNNPACK-\w+",
    ),
)
ALWAYS = tuple(package for package in PACKAGES if not package.header)
PROTOBUF = next(package for package in PACKAGES if package.name == "protobuf")
XNNPACK = next(package for package in PACKAGES if package.name == "xnnpack")
ICU = next(package for package in PACKAGES if package.name == "icu")
ICU_WITH_CONVERTERS = replace(ICU, defines=tuple(d for d in ICU.defines if "LEGACY" not in d))


def _unpack(package: Package, folder: Path, transferred: Transferred) -> None:
    with tarfile.open(download(pins.archive(package.name), transferred)) as members:
        for member in members:
            name = re.sub(f"^{package.top_folder}/", "", member.name.removeprefix("./"))
            spare = name.endswith(".cc") and _NOT_LIBRARY_CODE.search(name)
            wanted = (
                member.isfile() and re.fullmatch(f"{package.wanted}|{_LICENCE}", name) and not spare
            )
            if wanted and (content := members.extractfile(member)):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content.read())
    for name, old, new in package.edits:
        text = (folder / name).read_bytes()
        assert old.encode() in text, f"{package.name}/{name} no longer has {old!r}"
        (folder / name).write_bytes(text.replace(old.encode(), new.encode()))
    for name, other in package.renames:
        (folder / name).rename(folder / other)


def sources_of(package: Package) -> list[str]:
    """The files to compile, relative to the package's folder."""
    folder = package.artifact.folder
    if package.name == "protobuf":
        return lite_sources(folder)
    files = [path for path in sorted(folder.rglob("*")) if path.suffix in (".c", ".cc", ".cpp")]
    # Some files are only there to be included by others, several times over.
    texts = b"".join(path.read_bytes() for path in files if path.suffix == ".c")
    own = (path for path in files if f'#include "{path.name}"'.encode() not in texts)
    return [str(path.relative_to(folder)) for path in own]


def lite_sources(protobuf: Path) -> list[str]:
    """The files of protobuf's lite runtime, by protobuf's own list."""
    listing = (protobuf / "cmake" / "libprotobuf-lite.cmake").read_text()
    return re.findall(r"\bsrc/\S+\.cc", listing)


def generator_sources(protobuf: Path) -> list[str]:
    """All of protobuf that generates C++ from a .proto file, without protoc's command line."""
    unused = re.compile(
        r"/(main|plugin|command_line_interface|subprocess|zip_writer|gzip_stream)\."
    )
    paths = (str(path.relative_to(protobuf)) for path in sorted(protobuf.glob("src/**/*.cc")))
    return [path for path in paths if not unused.search(path) or path.endswith("plugin.pb.cc")]


def licences_of(packages: Iterable[Package]) -> dict[str, Path]:
    return {
        f"{package.name}/{path.name}": path
        for package in packages
        for path in sorted(package.artifact.folder.iterdir())
        if re.fullmatch(_LICENCE, path.name)
    }
