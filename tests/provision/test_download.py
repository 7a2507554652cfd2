"""Pinned files, from a server that fails in the ways that real ones do."""

import hashlib
import json
import random
from urllib.parse import urlsplit

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from resolver import BuildError
from resolver.host.downloads import Artifact, Fetcher, mirrors, pins
from resolver.host.downloads.download import archive_folder, download
from resolver.host.downloads.pins import Pin

DATA = random.Random(1).randbytes(1 << 20)
SHA256 = hashlib.sha256(DATA).hexdigest()


def fetch(*alternatives):
    return download(alternatives, lambda done, total: None).read_bytes()


@pytest.fixture
def pin(mirror):
    mirror.files["/authors/a.tar"] = DATA
    return Pin("a.tar", SHA256, debian="pool/main/a/a", url=f"{mirror.url}/authors/a.tar")


def test_a_broken_transfer_is_resumed_where_it_stopped(mirror, pin):
    mirror.faults = ["cut", 503, "cut"]
    seen = []
    assert download([pin], lambda *counts: seen.append(counts)).read_bytes() == DATA
    half = len(DATA) // 2
    ranges = ["", f"bytes={half}-", f"bytes={half}-", f"bytes={half + half // 2}-"]
    assert [asked for _, asked in mirror.requests] == ranges
    assert seen == sorted(seen) and seen[-1] == (len(DATA), len(DATA))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(
    faults=st.lists(st.sampled_from(["cut", "no ranges", 500, 429]), max_size=2),
    left=st.sampled_from([None, DATA[:1000], DATA, DATA + b"more", b"another file's start"]),
)
def test_whatever_an_earlier_run_left_the_right_bytes_come(faults, left, mirror, pin):
    mirror.faults = list(faults)
    archive_folder().mkdir(parents=True, exist_ok=True)
    (archive_folder() / pin.name).write_bytes(b"damaged")
    if left:
        (archive_folder() / "a.tar.part").write_bytes(left)
    assert fetch(pin) == DATA
    assert not (archive_folder() / "a.tar.part").exists()


def test_the_places_are_tried_in_order_and_a_corrupt_copy_is_passed_over(mirror, pin, monkeypatch):
    monkeypatch.setenv("RESOLVER_MIRROR", f"{mirror.url}/own/")
    monkeypatch.setattr(mirrors, "_debian_mirrors", lambda: [f"{mirror.url}/debian"])
    mirror.files["/debian/pool/main/a/a/a.tar"] = DATA[:-1] + b"!"
    assert fetch(pin) == DATA
    assert [path for path, _ in mirror.requests] == [
        *("/own/a.tar", "/own/pool/main/a/a/a.tar", "/debian/pool/main/a/a/a.tar"),
        "/authors/a.tar",
    ]
    assert fetch(pin) == DATA
    assert len(mirror.requests) == 4


def test_the_authors_own_archive_serves_when_debian_has_dropped_its_repacked_one(mirror, pin):
    dropped = Pin("a+dfsg.tar", "0" * 64, debian="pool/main/a/a")
    assert fetch(dropped, pin) == DATA


def test_a_folder_serves_as_a_mirror(mirror, tmp_path, monkeypatch):
    (folder := tmp_path / "my mirror").mkdir()
    (folder / "a~1+dfsg.tar").write_bytes(DATA)
    monkeypatch.setenv("RESOLVER_MIRROR", str(folder))
    assert fetch(Pin("a~1+dfsg.tar", SHA256, debian="pool")) == DATA


def test_a_failure_names_each_place_and_its_hint_works(mirror, pin, tmp_path, monkeypatch):
    mirror.files["/authors/a.tar"] = b"<html>Sign in to use this network</html>"
    with pytest.raises(BuildError, match=f"/authors/a.tar: its SHA-256 is not {SHA256}") as failure:
        fetch(pin)
    assert not list(archive_folder().glob("a.tar")) + list(archive_folder().glob("*.part"))
    assert "RESOLVER_MIRROR" in failure.value.hint
    (tmp_path / "a.tar").write_bytes(DATA)
    monkeypatch.setenv("RESOLVER_MIRROR", str(tmp_path))
    assert fetch(pin) == DATA


def test_a_server_that_keeps_failing_is_given_up(mirror, pin):
    mirror.faults = [503] * 10
    with pytest.raises(BuildError, match="503"):
        fetch(pin)
    assert len(mirror.requests) == 4


def test_an_artifact_that_was_interrupted_is_made_again(mirror):
    def fill(folder, transferred):
        (folder / f"attempt-{len(attempts)}").touch()
        attempts.append(folder)
        if len(attempts) == 1:
            raise KeyboardInterrupt

    attempts, artifact = [], Artifact("a tool", "provisioned/tool", fill)
    with pytest.raises(KeyboardInterrupt):
        Fetcher().get(artifact)
    with pytest.raises(BuildError, match="a tool"):
        Fetcher(offline=True).get(artifact)
    assert [path.name for path in Fetcher().get(artifact).glob("attempt*")] == ["attempt-1"]
    assert Fetcher(offline=True).get(artifact) == artifact.folder


def test_condas_own_mirror_comes_before_its_default(tmp_path, monkeypatch):
    (tmp_path / "rc").write_text('channel_alias: "http://127.0.0.1:1/conda/"\r\n', "utf-8-sig")
    monkeypatch.setenv("CONDARC", str(tmp_path / "rc"))
    monkeypatch.delenv("RESOLVER_MIRROR", raising=False)
    pin = pins.conda_packages("bazel")[0]
    first, *others = mirrors.addresses(pin)
    assert first == f"http://127.0.0.1:1/conda/conda-forge/{pin.conda}/{pin.name}"
    assert others[-1].endswith(f"/conda-forge/{pin.conda}/{pin.name}")


def test_every_source_archive_is_also_at_its_authors_address():
    archives = json.loads(pins.PINS_FILE.read_bytes())["archives"]
    for name in archives:
        alternatives = pins.archive(name)
        assert all(len(bytes.fromhex(pin.sha256)) == 32 for pin in alternatives)
        if not alternatives[0].name.endswith(".deb"):
            assert any(urlsplit(pin.url).scheme == "https" for pin in alternatives), name
