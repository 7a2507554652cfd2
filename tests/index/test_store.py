"""The index file."""

import gzip
import json
from pathlib import Path

import pytest

from resolver import InputError
from resolver.index import Index, store
from resolver.plan.selection import open_index
from tests.support import EXAMPLES, run


def test_a_format_1_file_opens_whole():
    """format-1.index.gz is the index of the tree in conftest.py. Never write it again."""
    index = Index.load(Path(__file__).with_name("format-1.index.gz"))
    assert (index.release.version, index.release.origin) == ("9.1.0", "the tiny tree")
    assert index.op("Twice").attrs["mode"].default == "b"
    assert [kernel.device for kernel in index.all_kernels()] == ["DEFAULT", "CPU", "CPU", "GPU"]
    assert index.kernels("Twice")[2].constraints == {"T": ("DT_HALF",), "mode": ("a",)}
    assert index.public_label(index.kernels("Named")[0].target) == "//tensorflow/core/kernels:group"
    assert len(index.closure(["//tensorflow/core/kernels:everything"])) == 4


def test_every_row_of_a_format_1_file_is_still_read():
    path = Path(__file__).with_name("format-1.index.gz")
    index = Index.load(path)
    rows = [(name, store.encode(index.op(name), without="name")) for name in index.op_names]
    for op in index.op_names:
        rows.append((op, [store.encode(kernel, without="op") for kernel in index.kernels(op)]))
    rows += [(label, store.encode(index.target(label), without="label")) for label in index.labels]
    read = json.loads(json.dumps(rows))
    _, *lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    assert len(lines) > len(read) > 0
    for key, text in (line.split("\t") for line in lines):
        value = json.loads(text)
        if isinstance(value, str):
            assert index.public_label(key) == value
        elif "owners" in value:
            assert list(index.owners(key)) == value["owners"]
            assert list(index.ops_in(key)) == value.get("ops", [])
            assert {kernel.op for kernel in index.kernels_in(key)} == set(value.get("kernels", ()))
        else:
            assert [key, value] in read


def test_an_index_from_a_newer_release_is_named(tmp_path):
    path = tmp_path / "future.gz"
    path.write_bytes(
        gzip.compress(json.dumps({"format": "resolver-index", "format_version": 2}).encode())
    )
    result = run("ops-to-targets", EXAMPLES / "mfcc.pb", "--tf", path)
    assert result.returncode == 2
    assert "from a newer release" in result.stderr


@pytest.mark.parametrize(
    "data", [b"", b"{}", gzip.compress(b"[1]", mtime=0), gzip.compress(b"{}", mtime=0)[:-5]]
)
def test_other_files_are_refused(tmp_path, data):
    (tmp_path / "x").write_bytes(data)
    with pytest.raises(InputError, match=r"not an index file|damaged"):
        open_index(tmp_path / "x")


def test_a_saved_index_gives_the_same_answers(tmp_path):
    open_index("2.3").save(tmp_path / "copy")
    answers = [
        run("ops-to-targets", EXAMPLES / "mfsc.pb", "--tf", tf) for tf in ("2.3", tmp_path / "copy")
    ]
    assert answers[0].stdout == answers[1].stdout != ""


def test_an_unknown_version_lists_the_bundled_ones():
    assert open_index("2.14.1").name == "2.14"
    with pytest.raises(InputError) as caught:
        open_index("2.70")
    assert "1.14, 1.15, 2.3, 2.5, 2.14, 2.21" in caught.value.hint
