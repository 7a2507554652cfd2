"""The libraries that parse untrusted input have the fixes that Debian gave its own builds."""

import re
import subprocess

import pytest

from resolver.builder.tf_2_14.third_party import PACKAGES
from resolver.host.downloads import Fetcher

# A copy whose raster is too large to allocate fails halfway.
FAILED_COPY = """
#include <stdlib.h>
#include "gif_lib.h"
int main(void) {
  GifFileType file = {0};
  SavedImage original = {.ImageDesc = {.Width = 1, .Height = -1}, .ExtensionBlockCount = 1};
  original.ExtensionBlocks = calloc(1, sizeof(ExtensionBlock));
  if (GifMakeSavedImage(&file, &original) != NULL) return 1;
  free(original.ExtensionBlocks);
  return 0;
}
"""


def source_of(name):
    return Fetcher().get(next(package.artifact for package in PACKAGES if package.name == name))


@pytest.mark.parametrize(
    ("name", "header", "macro", "fixed_in"),
    [
        ("libpng", "png.h", "PNG_LIBPNG_VER_STRING", (1, 6, 58)),
        ("zlib", "zlib.h", "ZLIB_VERSION", (1, 3, 2)),
        ("icu", "source/common/unicode/uvernum.h", "U_ICU_VERSION", (73, 1)),
    ],
)
def test_the_release_is_new_enough(name, header, macro, fixed_in, third_party):
    version = re.search(rf'#define {macro} "([\d.]+)"', (source_of(name) / header).read_text())[1]
    assert tuple(map(int, version.split("."))) >= fixed_in


def test_giflib_does_not_free_the_original_of_a_failed_copy(third_party, tmp_path):
    giflib = source_of("giflib")
    (tmp_path / "a.c").write_text(FAILED_COPY)
    sources = ["a.c", giflib / "gifalloc.c", giflib / "openbsd-reallocarray.c"]
    subprocess.run(["cc", "-w", f"-I{giflib}", *sources], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"]).returncode == 0
