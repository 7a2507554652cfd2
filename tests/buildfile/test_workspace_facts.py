"""What a workspace says of its TensorFlow: the release, the repository's name, and `.bazelrc`."""

from dataclasses import replace
from pathlib import Path

import pytest

from resolver.bazel.rcfile import build_options
from resolver.bazel.workspace import Workspace
from resolver.model import read_needs
from resolver.plan.selection import select_index
from tests.buildfile.workspace import library
from tests.support import EXAMPLES

ARCHIVE = "https://github.com/tensorflow/tensorflow/archive/"
COMMIT = "b36436b087bd8e8701ef51718179037cccdfc26e"
UNSEEN = library('["@acme//:session"]')


@pytest.mark.parametrize(
    ("files", "repository", "version"),
    [
        ({"WORKSPACE": f'http_archive(name = "tf", url = "{ARCHIVE}v2.3.0.zip")'}, "tf", "2.3.0"),
        (
            {"WORKSPACE": f'x(name = "tf", urls = ["{ARCHIVE}refs/tags/v2.9.0-rc1.zip"])'},
            "tf",
            "2.9.0",
        ),
        (
            {"WORKSPACE": 'V = "2.3.1"\nx(name = "tf2", strip_prefix = "tensorflow-%s" % V)'},
            "tf2",
            "2.3.1",
        ),
        (
            {"WORKSPACE.bazel": 'git_repository(name = "org_tensorflow", branch = "r1.15")'},
            "org_tensorflow",
            "1.15",
        ),
        (
            {
                "WORKSPACE": 'load("//third_party:repos.bzl", "repos")\nrepos()',
                "third_party/repos.bzl": 'load(":v.bzl", "V")\ndef repos():\n'
                '  maybe(http_archive, name = "org_tensorflow", tag = "v{v}".format(v = V))',
                "third_party/v.bzl": 'V = "2.14.0"',
            },
            "org_tensorflow",
            "2.14.0",
        ),
        (
            {"MODULE.bazel": 'bazel_dep(name = "tensorflow", version = "2.16", repo_name = "tf")'},
            "tf",
            "2.16",
        ),
        (
            {
                "MODULE.bazel": 'bazel_dep(name = "tensorflow", version = "2.16.1")\n'
                f'archive_override(module_name = "tensorflow", urls = ["{ARCHIVE}v2.3.0.tar.gz"])'
            },
            "tensorflow",
            "2.3.0",
        ),
    ],
)
def test_pins(client, files, repository, version):
    for name, text in files.items():
        client.write(name, text)
    pin = Workspace(client.root).pin
    assert (pin.repository, pin.version) == (repository, version)
    assert f"pins {version}" in client.build(UNSEEN).patch(tf=None)
    assert f'"@{repository}//tensorflow/core/kernels:pad_op"' in client.text()


@pytest.mark.parametrize(
    "text",
    [
        'workspace(name = "org_tensorflow")',
        'module(name = "tensorflow", version = "2.3.0")',
        f'# http_archive(name = "org_tensorflow", url = "{ARCHIVE}v2.3.0.zip")',
        'x(name = "serving", url = "https://github.com/tensorflow/serving/archive/2.3.0.zip")',
        'x(name = "c", url = "https://example.com/libtensorflow-cpu-linux-2.3.0.tar.gz")',
        "tensorflow ( ] nonsense",
    ],
)
def test_what_is_no_pin(client, text):
    assert Workspace(client.write("WORKSPACE", text).root).pin is None


def test_a_load_shows_the_repository_and_a_note_says_when_nothing_does(client):
    client.write("WORKSPACE", 'workspace(name = "client")\n').build(UNSEEN)
    assert "nothing shows which repository" in client.run("patch").stderr
    client.write("WORKSPACE", 'load("@tf//tensorflow:workspace3.bzl", "tf_workspace3")').patch()
    assert '"@tf//tensorflow/core/kernels:pad_op"' in client.text()


def pinned(client, revision):
    client.write("WORKSPACE", f'x(name = "org_tensorflow", url = "{ARCHIVE}{revision}.zip")')
    return client.model("ResizeBilinear").build(UNSEEN)


@pytest.mark.parametrize("revision", ["v2.3.0", COMMIT])
def test_a_pinned_release_gives_its_own_labels_and_is_no_guess(client, revision):
    assert "guess" not in pinned(client, revision).patch(tf=None)
    assert "kernels/image" not in client.text()


@pytest.mark.parametrize("revision", ["v2.4.0", "0" * 40])
def test_a_guess_says_so_and_names_the_releases_that_differ(client, revision):
    said = pinned(client, revision).run("patch", tf=None).stderr
    assert "the release is a guess, and TensorFlow" in said
    assert "2.3" in said.partition("warning:")[2]


def test_a_pinned_release_with_no_index_has_its_own_ops(client):
    pinned(client, "v2.2.0").model("DenseBincount")
    assert client.check(tf=None)["missing"][0]["targets"] == []


def test_a_flag_that_contradicts_the_pin_is_noted(client):
    assert "pins TensorFlow 2.3.0" in pinned(client, "v2.3.0").run("patch").stderr


@pytest.mark.parametrize("command", ["build", "common"])
def test_a_local_checkout_is_found(client, command):
    client.write("WORKSPACE", 'local_repository(name = "tf", path = "../tensorflow")')
    assert Workspace(client.root).pin.folder == client.root / "../tensorflow"
    client.write(".bazelrc", f"{command} --override_repository=tf=%workspace%/fork")
    assert Workspace(client.root).pin.folder == client.root / "fork"


def test_bazelrc(client):
    lines = [
        "common:monolithic --define a=b  # why",
        "build:monolithic \\\r\n  --copt='-DX Y'",
        "test --never",
        "try-import %workspace%/absent",
        "import %workspace%/more",
    ]
    client.write(".bazelrc", "\r\n".join(lines)).write("more", "build -c opt\nimport .bazelrc")
    options = {"": ["-c", "opt"], "monolithic": ["--define", "a=b", "--copt=-DX Y"]}
    assert build_options(client.root) == options


def test_a_tflite_arm_says_nothing_of_the_release():
    labels = ["//tensorflow/core/kernels:rnn_ops", "//tensorflow/lite/kernels:builtin_ops"]
    needs = read_needs(EXAMPLES / "mfsc.pb")
    old = replace(needs, models=tuple(replace(model, producer=134) for model in needs.models))
    assert (
        select_index(None, old, near=Path("/"), labels=labels).index.name
        == select_index(None, old, near=Path("/"), labels=labels[:1]).index.name
        != "2.5"
    )
