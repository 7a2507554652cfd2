"""A mirror that wants a password."""

import base64
import hashlib
import io
import traceback
import zipfile
from urllib.parse import quote

import pytest

from resolver import BuildError
from resolver.host.downloads import mirrors, pins, wheels
from resolver.host.downloads.download import download
from resolver.host.downloads.pins import Pin

DATA = b"an archive"
PIN = Pin("a.tar", hashlib.sha256(DATA).hexdigest(), debian="pool")


def fetch(pin=PIN):
    return download([pin], lambda done, total: None).read_bytes()


def protect(mirror, password, typed=None):
    mirror.login = "Basic " + base64.b64encode(f"me:{password}".encode()).decode()
    return mirror.url.replace("//", f"//me:{typed or password}@")


@pytest.mark.parametrize("encode", [str, lambda text: quote(text, safe="")])
@pytest.mark.parametrize("password", ["hunter2", "p@ss:w", "a/b#c?d", "pä ß[", "1234"])
def test_a_password_works_as_it_is_typed_or_encoded(mirror, monkeypatch, password, encode):
    mirror.files["/feed@local/a.tar"] = DATA
    monkeypatch.setenv(
        "RESOLVER_MIRROR", protect(mirror, password, encode(password)) + "/feed@local"
    )
    assert fetch() == DATA


def test_the_passwords_of_apt_and_conda_work(mirror, monkeypatch, tmp_path):
    address = protect(mirror, "hunter2")
    mirror.files["/debian/pool/a.tar"] = mirror.files["/conda-forge/noarch/b.conda"] = DATA
    monkeypatch.setattr(mirrors, "_debian_mirrors", lambda: [f"{address}/debian"])
    assert fetch() == DATA
    (tmp_path / "rc").write_text(f"channel_alias: {address.replace('hunter2', '${WORD}')}\n")
    monkeypatch.setenv("CONDARC", str(tmp_path / "rc"))
    monkeypatch.setenv("WORD", "hunter2")
    monkeypatch.delenv("CONDA_CHANNEL_ALIAS", raising=False)
    channels = mirrors.conda_channels()[:1]
    monkeypatch.setattr(mirrors, "conda_channels", lambda: channels)
    assert fetch(Pin("b.conda", PIN.sha256, conda="noarch")) == DATA


def test_a_redirect_takes_the_password_to_no_other_server(mirror, other_server, monkeypatch):
    monkeypatch.setenv("RESOLVER_MIRROR", protect(mirror, "hunter2"))
    mirror.redirects = {"/a.tar": "/moved", "/moved": f"{other_server.url}/stored"}
    other_server.files["/stored"] = DATA
    assert fetch() == DATA
    assert (mirror.logins, other_server.logins) == ([mirror.login] * 2, [None])


@pytest.mark.parametrize(
    "address",
    ["me:hunter2@{}", "hunter2@{}", "me:a/hunter2#@{}", "{}/t/hunter2", "me:hunter2@{}x/a b"],
)
def test_a_failure_shows_no_secret(mirror, monkeypatch, address):
    protect(mirror, "another")
    host = mirror.url.removeprefix("http://")
    monkeypatch.setenv("RESOLVER_MIRROR", "http://" + address.format(host))
    with pytest.raises(BuildError, match=host) as failure:
        fetch()
    assert "hunter2" not in "".join(traceback.format_exception(failure.value)) + failure.value.hint


def test_pip_gets_the_password_and_its_errors_do_not_show_it(mirror, monkeypatch, tmp_path):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as wheel:
        wheel.writestr("tiny.py", "")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    name, digest = "tiny-1-py3-none-any.whl", hashlib.sha256(content.getvalue()).hexdigest()
    monkeypatch.setattr(pins, "wheel_requirements", lambda _: [f"tiny==1 --hash=sha256:{digest}"])
    mirror.files["/"] = f'<a href="{name}">{name}</a>'.encode()
    monkeypatch.setenv("RESOLVER_MIRROR", protect(mirror, "hunter2/#"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", protect(mirror, "hunter2/#", "hunter2%2F%23"))
    with pytest.raises(BuildError, match="404") as failure:
        wheels.install("tiny", tmp_path, lambda done, total: None)
    assert "hunter2" not in str(failure.value)
    monkeypatch.delenv("PIP_FIND_LINKS")
    mirror.files[f"/{name}"] = content.getvalue()
    wheels.install("tiny", tmp_path, lambda done, total: None)
    assert (tmp_path / "tiny.py").exists()
