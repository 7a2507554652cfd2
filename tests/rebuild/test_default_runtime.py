"""`static` is the default, and `wheel` takes over only where `static` cannot work."""

import pytest

import resolver
from resolver.builder import pipeline
from resolver.builder.cores.generated_workspace import CoreLimitError
from resolver.rebuild import Listener, Options, rebuild, rehearse
from tests.rebuild.bench import copy_client
from tests.support import EXAMPLES


@pytest.fixture(scope="module")
def plan():
    return resolver.resolve(EXAMPLES / "mfsc.pb", tf="2.14")


@pytest.mark.parametrize(
    ("line", "options", "runtime"),
    [
        ("", {}, "static"),
        ("", {"runtime": "wheel"}, "wheel"),
        ("tensorflow::ReadTextProto(env, path, &graph);", {}, "wheel"),
        ("tensorflow::ReadTextProto(env, path, &graph);", {"runtime": "static"}, "static"),
        ("tensorflow::ReadTextProto(env, path, &graph);", {"platform": "linux-armv7"}, "static"),
    ],
)
def test_the_runtime_that_is_chosen(line, options, runtime, plan, tmp_path):
    build = copy_client(tmp_path)
    build.with_name("more.cc").write_text(line)
    assert rehearse(plan, build, Options(**options)).runtime == runtime


@pytest.mark.parametrize(
    ("options", "error", "tried"),
    [
        ({}, CoreLimitError, ["static", "wheel"]),
        ({}, resolver.BuildError, ["static"]),
        ({"runtime": "static"}, CoreLimitError, ["static"]),
    ],
)
def test_only_a_limit_of_the_default_core_leads_to_another(
    options, error, tried, plan, tmp_path, monkeypatch
):
    cores, notes = [], []

    def fail(request, listener):
        cores.append(request.core.name)
        raise error("nothing defines TextFormat::Parse")

    monkeypatch.setattr(pipeline, "run", fail)
    with pytest.raises(resolver.BuildError):
        rebuild(plan, copy_client(tmp_path), Options(**options), Listener(on_note=notes.append))
    assert cores == tried
    assert ["TextFormat::Parse" in note for note in notes] == [True] * (len(tried) - 1)


def test_a_kernel_that_only_the_wheel_can_serve_leads_to_it(tf, tmp_path):
    with tf.Graph().as_default() as graph:
        tf.io.decode_json_example(tf.constant(["{}"]))
    (tmp_path / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
    plan = resolver.resolve(tmp_path / "model.pb", tf="2.14")
    build = copy_client(tmp_path)
    assert rehearse(plan, build).runtime == "wheel"
    with pytest.raises(resolver.FindingError, match="DecodeJSONExample"):
        rebuild(plan, build, Options(runtime="static"))
