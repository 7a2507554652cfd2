"""Every public name of every release stays importable from the module that it was in."""

import importlib

import pytest

from tests.support import ROOT

RELEASED = [line.split() for line in (ROOT / "tests/released-names.txt").read_text().splitlines()]


@pytest.mark.parametrize("line", RELEASED, ids=lambda line: line[0])
def test_a_released_module_has_all_its_names(line, request):
    module, *names = line
    if ".worker." in module:
        request.getfixturevalue("tf")
    imported = importlib.import_module(module)
    assert [name for name in names if not hasattr(imported, name)] == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_the_retired_detector_of_encodings_still_answers(encoding, mark):
    from resolver.files import detect_encoding

    assert detect_encoding((mark + "some text").encode(encoding)) == (
        encoding,
        mark.encode(encoding),
    )
