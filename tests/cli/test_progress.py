"""What a build prints while it works."""

import sys

from resolver.bazel.executable import Bazel
from resolver.bazel.invocation import Invoker
from resolver.cli.progress import listening


def report_a_build(listener):
    for title in ("Getting Bazel", "Getting zlib"):
        listener.on_download(title, 1, 2)
    listener.on_progress("Compiling and linking")
    for done in range(100):
        listener.on_steps(done, 100)
        listener.on_detail(f"[{done} / 100] Compiling a.cc")
    listener.on_download("Getting ICU", 1, 2)
    listener.on_note("worth knowing")


def test_a_pipe_gets_one_line_for_each_stage(capsys):
    with listening(verbose=False) as listener:
        report_a_build(listener)
    assert capsys.readouterr() == (
        "",
        "Getting tools and sources...\nCompiling and linking...\nnote: worth knowing\n",
    )


def test_verbose_has_the_rest(capsys):
    with listening(verbose=True) as listener:
        report_a_build(listener)
    lines = capsys.readouterr().err.splitlines()
    assert {"Getting ICU...", "[99 / 100] Compiling a.cc"} <= set(lines)


def test_the_count_of_steps_goes_on_from_one_bazel_run_to_the_next(tmp_path):
    script = "print('[1 / 2] A'); print('[1,000 / 1,200] B')"
    bazel, counts = Bazel(sys.executable, ("-c", script), ()), []
    invoker = Invoker(bazel, tmp_path, tmp_path, (), (), print, lambda *pair: counts.append(pair))
    assert invoker.build(["//:a"]) and invoker.build(["//:a"])
    assert counts == [(1, 2), (1000, 1200), (1001, 1002), (2000, 2200)]
