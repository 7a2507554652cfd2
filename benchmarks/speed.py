"""Time and memory of the commands that compile nothing, beside TensorFlow's header tool.

Usage: python -m benchmarks.speed [graphs] [index] [library] [logs]

Inputs are written piece by piece: a child's peak memory starts at its parent's, so this process
must stay small.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks.measure import measure
from resolver.model.wire import encode

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = ROOT / "examples/mfsc.pb"
RESOLVER = Path(sys.executable).with_name("resolver")
PEER = (sys.executable, "-m", "tensorflow.python.tools.print_selective_registration_header")

_ERROR = (
    "No OpKernel was registered to support Op 'RealDiv' used by {{node n}} with these attrs: "
    "[T=DT_FLOAT]\nRegistered devices: [CPU]\nRegistered kernels:\n  <no registered kernels>\n"
)


def _write(path: Path, pieces: Iterable[bytes]) -> Path:
    with path.open("wb") as stream:
        stream.writelines(pieces)
    return path


def _node(name: str, op: str, inputs: Iterable[str], **attrs: bytes) -> bytes:
    fields = [encode(1, name.encode()), encode(2, op.encode())]
    fields += [encode(3, each.encode()) for each in inputs]
    fields += [encode(5, encode(1, k.encode()) + encode(2, v)) for k, v in attrs.items()]
    return encode(1, b"".join(fields))


def _weighty(megabytes: int) -> Iterator[bytes]:
    """The example graph, with more weights in constants of 1 MB."""
    yield EXAMPLE.read_bytes()
    shape = encode(2, encode(2, encode(1, 250_000)))
    tensor = encode(8, encode(1, 1) + shape + encode(4, os.urandom(1_000_000)))
    for number in range(megabytes):
        yield _node(f"weights_{number}", "Const", (), dtype=encode(6, 1), value=tensor)


def _many_nodes(count: int) -> Iterator[bytes]:
    yield _node("layer_0/output", "Placeholder", (), dtype=encode(6, 1))
    ops = (("Mul", 2), ("Relu", 1), ("AddV2", 2), ("Tanh", 1), ("Sub", 2))
    for number in range(1, count):
        op, arity = ops[number % len(ops)]
        inputs = [f"layer_{max(number - back, 0)}/output" for back in range(1, arity + 1)]
        yield _node(f"layer_{number}/output", op, inputs, T=encode(6, 1))


def graphs(scratch: Path) -> None:
    print(
        "| Input | `ops-to-targets` | | TensorFlow's tool | | Speed-up |\n|---|---|---|---|---|---|"
    )

    def row(name: str, paths: list[Path], runs: int, peer_runs: int) -> None:
        ours = measure([RESOLVER, "ops-to-targets", *paths], runs)
        theirs = measure([*PEER, "--graphs", ",".join(map(str, paths))], peer_runs)
        print(f"| {name} | {ours} | {theirs} | {theirs.seconds / ours.seconds:.1f}x |", flush=True)

    row("189 MB graph", [_write(scratch / "graph.pb", _weighty(189))], 11, 3)
    row("1.9 GB graph", [_write(scratch / "graph.pb", _weighty(1890))], 5, 1)
    for count in (50_000, 500_000):
        row(f"{count:,} nodes", [_write(scratch / "graph.pb", _many_nodes(count))], 3, 1)
    for count in (10, 100):
        copies = [Path(shutil.copy(EXAMPLE, scratch / f"{n}.pb")) for n in range(count)]
        row(f"{count} models", copies, 5, 1)


def _provided(call: str) -> str:
    script = f"from tools import provision; print(provision.{call})"
    return subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).strip()


def index(scratch: Path) -> None:
    tree = _provided("tensorflow_tree()")
    command = ["env", f"RESOLVER_CACHE={scratch / 'cache'}", RESOLVER]
    print(f"| `index`, TensorFlow 2.14.1 | {measure([*command, 'index', tree])} |")
    cached = measure([*command, "ops-to-targets", EXAMPLE, "--tf", tree], 5)
    print(f"| `ops-to-targets --tf CHECKOUT`, once indexed | {cached} |")


def library(scratch: Path) -> None:
    for version in ("0.6.1", "0.9.3"):
        path = _provided(f"deepspeech_library({version!r})")
        cost = measure([RESOLVER, "check", EXAMPLE, "--library", path], 5, expected=1)
        print(f"| `check --library`, DeepSpeech {version} | {cost} |")


def logs(scratch: Path) -> None:
    for kind, every in (("one error in 1 MB", 10_000), ("one error in 10 kB", 100)):
        for megabytes in (10, 100):
            lines = (
                b"01-02 03:04:05.678  1234  1240 I trainer : step %9d, loss 0.25, %s\n"
                % (number, b"." * 28)
                + (_ERROR.encode() if number % every == 0 else b"")
                for number in range(megabytes * 10_000)
            )
            cost = measure([RESOLVER, "explain", _write(scratch / "log", lines)], expected=1)
            print(f"| `explain`, {megabytes} MB, {kind} | {cost} |", flush=True)


def main() -> None:
    # pip compiles what it installs. An editable install may not have been.
    subprocess.run([sys.executable, "-m", "compileall", "-q", ROOT / "resolver"], check=True)
    parts = {part.__name__: part for part in (graphs, index, library, logs)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory(prefix="resolver-benchmark-") as scratch:
            parts[name](Path(scratch))


if __name__ == "__main__":
    main()
