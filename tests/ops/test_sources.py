"""The copies of a custom op's files must preprocess as the originals do in their own project."""

import subprocess

import pytest

from resolver.builder.ops.sources import read_sources
from resolver.host.folders import synchronize


def _preprocessed(folder, *arguments):
    command = ["g++", "-E", "-P", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout.split()


_PROJECT = {
    "pkg/kernels/op.cc": b'#include "util.h"\n#include "pkg/common/util.h"\n#include <api/api.h>\n'
    b'#include "../far/away.h"\n#include "tensorflow/core/op.h"\n#include "vendored.h"\n'
    b'const char* latin = "caf\xe9";',
    "pkg/kernels/util.h": b'#pragma once\nbeside\n#include "pkg/kernels/util.h"',
    "pkg/common/util.h": b"from_the_root",
    "pkg/include/api/api.h": b'public_header\n#include "detail.h"',
    "pkg/include/api/detail.h": b"its_detail",
    "pkg/far/away.h": b"relative",
    "third/lib/vendored.h": b"given_by_name",
    "tensorflow/core/op.h": b"a_checkout_that_holds_the_op",
    "wheel/tensorflow/core/op.h": b"the_core_that_is_linked",
}


@pytest.fixture
def project(tmp_path):
    for name, data in _PROJECT.items():
        (tmp_path / "a project" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "a project" / name).write_bytes(data)
    return tmp_path / "a project"


def test_the_copies_include_what_the_originals_do(project, tmp_path):
    source, wheel = project / "pkg/kernels/op.cc", project / "wheel"
    sources = read_sources([source, project / "third/lib/vendored.h", source], wheel)
    synchronize(tmp_path / "copies", sources.files)
    (copy,) = sources.compiled
    expected = _preprocessed(project, "-Iwheel", "-I.", "-Ipkg/include", "-Ithird/lib", source)
    assert _preprocessed(tmp_path / "copies", "-iquote.", "-I", wheel, copy) == expected


def test_the_copies_do_not_depend_on_where_the_project_is(project):
    before = read_sources([project / "pkg/kernels/op.cc"], project / "wheel")
    moved = project.rename(project.with_name("moved"))
    assert read_sources([moved / "pkg/kernels/op.cc"], moved / "wheel") == before
