"""The files through which pkg-config and CMake find the shared library and the archive."""

from collections.abc import Collection, Sequence

from resolver.builder.forms import archive
from resolver.builder.options import Form
from resolver.builder.tf_2_14.c_api import LIBRARY
from resolver.host.templates import render

_CMAKE = "lib/cmake/tensorflow"
_EMPTY_ARCHIVE = "!<arch>\n"


def files(forms: Collection[Form], version: str, system_libraries: Sequence[str]) -> dict[str, str]:
    """By their paths in `--out`. `system_libraries` are the flags that the archive needs."""
    has_shared, has_static = Form.SHARED in forms, Form.STATIC in forms

    def pkg_config(*libraries: str, private: Sequence[str] = ()) -> str:
        return render(
            "c_api/tensorflow.pc.j2", version=version, libraries=libraries, private=private
        )

    found = {
        "lib/pkgconfig/tensorflow.pc": (
            pkg_config("-ltensorflow", "-ltensorflow_framework", private=system_libraries)
            if has_shared
            else pkg_config("-ltensorflow", *system_libraries)
        ),
        f"{_CMAKE}/tensorflow-config.cmake": render(
            "c_api/tensorflow-config.cmake.j2",
            shared=LIBRARY * has_shared,
            static=archive.NAME * has_static,
            system_libraries=system_libraries,
        ),
        f"{_CMAKE}/tensorflow-config-version.cmake": render(
            "c_api/tensorflow-config-version.cmake.j2", version=version
        ),
    }
    if has_static:
        # Where both libraries are, -ltensorflow means the shared one.
        static = pkg_config(f"-l:{archive.NAME}", *system_libraries)
        found["lib/pkgconfig/tensorflow-static.pc"] = static
    if has_shared and has_static:
        # `cc -static` with the flags of tensorflow.pc looks for this file.
        found["lib/libtensorflow_framework.a"] = _EMPTY_ARCHIVE
    return found
