"""Models in Serving folders and in archives."""

import shutil
import zipfile

import pytest

from resolver import InputError
from resolver.model import read_needs
from resolver.model.location import local_path
from tests.support import EXAMPLES, node, run


def save(folder, op, name="saved_model.pbtxt"):
    (folder / "variables").mkdir(parents=True)
    (folder / "variables/variables.index").write_text(op)
    (folder / "fingerprint.pb").write_bytes(b"\x08\x01")
    (folder / name).write_text(f"meta_graphs {{ graph_def {{ {node('a', op)} }} }}")


@pytest.fixture
def serving(tmp_path):
    for version, op in (("1", "Abs"), ("2", "Relu"), ("10", "Tile")):
        save(tmp_path / "speech" / version, op)
    return tmp_path / "speech"


def zipped(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


def test_a_serving_folder_means_its_newest_version(serving):
    needs = read_needs(serving)
    assert needs.op_names == ["Tile"]
    assert "newest version, 10" in needs.notes[0]
    assert local_path(serving) == serving / "10"


def test_an_unfinished_newest_version_is_not_passed_over(serving):
    (serving / "11").mkdir()
    with pytest.raises(InputError, match=r"11, has no saved_model\.pb"):
        read_needs(serving)


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "bztar", "xztar"])
@pytest.mark.parametrize(("inside", "op"), [(".", "Tile"), ("2", "Relu")])
def test_an_archive_is_read_and_can_be_unpacked(serving, tmp_path, form, inside, op):
    archive = shutil.make_archive(tmp_path / "model", form, serving / inside)
    assert read_needs(archive).op_names == [op]
    assert (local_path(archive) / "variables/variables.index").read_text() == op


def test_an_archive_on_standard_input(serving, tmp_path):
    with open(shutil.make_archive(tmp_path / "model", "gztar", serving), "rb") as archive:
        result = run("ops", "-", "--format", "names", input=archive.read(), text=False)
    assert result.stdout == b"Tile\n"


def test_the_deployed_graph_is_chosen_and_the_others_are_named(tmp_path):
    graph = (EXAMPLES / "mfcc.pb").read_bytes()
    files = {"m/GRAPH.PB": graph, "m/labels.pbtxt": "item {}", "__MACOSX/m/._GRAPH.PB": "x"}
    archive = zipped(tmp_path / "M.ZIP", files)
    needs = read_needs(archive)
    assert needs.op_names == read_needs(EXAMPLES / "mfcc.pb").op_names
    assert "m/GRAPH.PB was read, and not m/labels.pbtxt" in needs.notes[0]
    assert local_path(archive).read_bytes() == graph


def test_two_models_of_one_kind_are_for_the_user_to_settle(tmp_path):
    with pytest.raises(InputError, match=r"several models: a\.pb, b\.pb"):
        read_needs(zipped(tmp_path / "m.zip", {"a.pb": "", "b.pb": ""}))


def test_no_name_leads_out_of_the_unpacked_folder(tmp_path):
    files = {"g.pbtxt": node("a", "Abs"), "../stray": "", f"{tmp_path}/stray": ""}
    files |= {"D:\\on_a_drive": "", "a/D:on_a_drive": ""}
    unpacked = local_path(zipped(tmp_path / "m.zip", files))
    assert not list(unpacked.parent.rglob("*on_a_drive"))
    assert not (unpacked.parent.parent / "stray").exists()
    assert not (tmp_path / "stray").exists()


def test_names_ignore_letter_case(tmp_path):
    save(tmp_path / "m", "Abs", "Saved_Model.PBTXT")
    assert read_needs(tmp_path / "m").op_names == ["Abs"]


def test_a_chunked_saved_model_is_named(tmp_path):
    (tmp_path / "saved_model.CPB").write_bytes(bytes(64))
    with pytest.raises(InputError, match="chunked SavedModel"):
        read_needs(tmp_path)
