"""resolver.toml and the flags of `build`, up to the point where the builder takes over."""

import shutil
from pathlib import Path

import pytest
import typer

from resolver.builder import entry_points
from resolver.builder.forms.wheel import platform_tag
from resolver.builder.toolchain.platforms import platform_named
from resolver.cli import build_summary, main
from resolver.cli.application import application
from tests.support import EXAMPLES

MODEL = '[[model]]\npath = "scores"\n'
START = 'out = "dist"\n'


@pytest.fixture
def build(tmp_path, monkeypatch, capsys):
    """`build(text, *flags)`: each plan and options that the builder would get, or the error."""
    monkeypatch.chdir(tmp_path)
    for name in ("scores", "other"):
        shutil.copytree(EXAMPLES / "word_scores", name)
    calls = []
    monkeypatch.setattr(entry_points, "build", lambda *given: calls.append(given[:2]))
    monkeypatch.setattr(build_summary, "show_build", lambda *_: None)

    def run(text, *flags, encoding="utf-8"):
        if text is not None:
            Path("resolver.toml").write_bytes(text.encode(encoding))
        calls.clear()
        with pytest.raises(SystemExit) as ended:
            main(["build", *flags])
        assert ended.value.code == (0 if calls else 2)
        return list(calls) or capsys.readouterr().err

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_gives_what_the_same_flags_give(build, encoding):
    text = (
        'out = "żółć"\nas = ["wheel", "static"]\nname = "scorer"\npackage-version = 1.10\n'
        'max-size = 4000000\ntolerance = 1e-3\noptimize = true\n"shared-libstdc++" = true\n'
        'select = "kernels"\nsignature = "serving_default"\ntags = ["serve"]\n'
        f'platform = "linux-aarch64"\nbazel-flags = ["--jobs=1"]\n{MODEL}'
    )
    flags = (
        "scores --out żółć --as wheel --as static --name scorer --package-version 1.10 "
        "--max-size 4MB --tolerance 0.001 --optimize --shared-libstdc++ --select kernels "
        "--signature serving_default --tags serve --platform linux-aarch64 -- --jobs=1"
    )
    ((plan, options),) = build(text.replace("\n", "\r\n"), encoding=encoding)
    ((typed_plan, typed),) = build("not read when a model is given", *flags.split())
    assert (options, plan.needs) == (typed, typed_plan.needs)
    assert (options.package_version, options.out) == ("1.10", Path("żółć"))


def test_every_flag_is_a_key(build):
    command = typer.main.get_command(application(["build"])).commands["build"]
    flags = [name[2:] for each in command.params for name in each.opts if name.startswith("--")]
    listed = build("zzz = 1").partition("The keys are ")[2].strip(".\n").split(", ")
    assert set(listed) == {*flags, "model", "bazel-flags"} > {"as", "trust-code"}


def test_each_model_has_its_own_workload_and_inputs(build):
    text = (
        f'{START}inputs = "all.npz"\n{MODEL}signature = "serving_default"\ninputs = "own.npz"\n'
        '[[model]]\npath = "other"\n'
    )
    ((plan, options),) = build(text)
    assert [model.workload.signatures for model in plan.needs.models] == [("serving_default",), ()]
    assert [list(map(str, options.inputs_for(name))) for name in ("scores", "other")] == [
        ["own.npz"],
        ["all.npz"],
    ]


def test_flags_override_the_file(build):
    text = (
        f'{START}as = ["wheel", "static"]\nmax-size = {{ linux-x86_64 = 1 }}\n'
        f'bazel-flags = "--jobs=1"\n{MODEL}signature = "absent"\n'
    )
    flags = "--as shared --max-size 2 --signature serving_default -- --jobs=2"
    ((plan, options),) = build(text, *flags.split())
    assert (options.forms, options.max_size, options.out) == (["shared"], 2, Path("dist"))
    assert options.bazel_flags == ("--jobs=1", "--jobs=2")
    assert plan.needs.models[0].workload.signatures == ("serving_default",)


def test_each_of_several_platforms_has_its_folder_budget_and_report(build):
    text = (
        f'{START}platform = ["linux-armv7", "linux-aarch64", "linux-armv7"]\nreport = "size.html"\n'
        f'{MODEL}[max-size]\nlinux-aarch64 = "3MB"\n'
    )
    assert [(str(each.out), each.max_size, str(each.report)) for _, each in build(text)] == [
        ("dist/linux-armv7", None, "size-linux-armv7.html"),
        ("dist/linux-aarch64", 3_000_000, "size-linux-aarch64.html"),
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"max_size = 1\n{MODEL}", "Did you mean 'max-size'?"),
        ('[[models]]\npath = "scores"', "Did you mean 'model'?"),
        (f'{MODEL}signatures = "a"', "Did you mean 'signature'?"),
        (f"{MODEL}{START}", "Move it above the first [[model]]"),
        (f"max-size = 4MB\n{MODEL}", "line 1"),
        (f'max-size = "large"\n{MODEL}', "'large' is not a size"),
        (f"max-size = {{ linux = 1 }}\n{MODEL}", "linux: no such platform"),
        (f'platform = "mac"\n{MODEL}', "mac: no such platform"),
        (f'as = "whl"\n{MODEL}', "'wheel'"),
        (f'optimize = "false"\n{MODEL}', "true or false"),
        (f'out = ["a", "b"]\n{MODEL}', "one value"),
        (f"out = true\n{MODEL}", "must be text"),
        (START, "names no model"),
        ("[[model]]", "has no path"),
        ('[[model]]\npath = "absent"', "absent: no such file"),
        (f'{MODEL}[[model]]\npath = "./scores/"', "two models have the path"),
        (f'{MODEL}name = "../up"', "cannot name a model"),
        (None, "has no resolver.toml"),
    ],
)
def test_a_mistake_in_the_file_is_named(build, text, said):
    error = build(text)
    assert said in error and "resolver.toml" in error


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--as wheel", "--name"),
        ("--as wheel --name 2fast", "cannot import"),
        ("--as wheel --name class", "cannot import"),
        ("--as wheel --name json", "already has this name"),
        ("--as wheel --name ok --package-version new", "does not take this for a version"),
        ("--as flex --as static", "cannot be combined"),
        ("--platform linux-armv7 --platform linux-aarch64 --march armv8-a", "suits one platform"),
    ],
)
def test_flags_that_cannot_work_are_refused_before_any_model_is_read(build, flags, said):
    assert said in build(None, "absent.pb", "--out", "dist", *flags.split())


def test_a_name_that_a_model_lacks_is_an_error_even_if_another_has_it(build):
    graph = EXAMPLES / "mfsc.pb"
    text = f'{START}{MODEL}[[model]]\npath = "{graph}"\nsignature = "serving_default"'
    assert "mfsc.pb: has no signature 'serving_default'" in build(text)


def test_a_users_file_in_a_later_platforms_folder_stops_the_first_build(build):
    (theirs := Path("dist/linux-aarch64/lib/libtensorflow.a")).parent.mkdir(parents=True)
    theirs.write_text("mine")
    text = f'{START}as = "static"\nplatform = ["linux-armv7", "linux-aarch64"]\n{MODEL}'
    assert "lib/libtensorflow.a" in build(text)


@pytest.mark.parametrize(
    ("platform", "march", "tag"),
    [
        ("linux-armv7", "", "manylinux_2_17_armv7l"),
        ("linux-aarch64-musl", "armv8-a", "musllinux_1_2_aarch64"),
        ("linux-x86_64", "x86-64-v3", "linux_x86_64"),
    ],
)
def test_a_wheel_claims_only_the_machines_that_run_it(platform, march, tag):
    assert platform_tag(platform_named(platform), march) == tag
