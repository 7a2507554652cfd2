"""How long rebuilds take, from an empty cache to no change at all.

usage: python -m benchmarks.rebuild [--runtime R] [--platform P] [--select S] [MFCC.pb MFSC.pb]

Each step is one `resolver rebuild` of the example client, verification included. The CPU time is
that of resolver, Bazel's server and the compilers. Run it on an idle machine. Downloads, and a
platform's C++ library, are taken from resolver's own cache.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import cpu_seconds, share_downloads, stop_bazel
from resolver.model.wire import encode
from tools import provision

_EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
_DT_FLOAT = 1


def _with_one_more_op(graph: Path) -> bytes:
    """The graph and one more node. A broadcasting op is among the costlier kinds to compile."""
    inputs = encode(3, b"new_state_c") + encode(3, b"new_state_h")
    dtype = encode(5, encode(1, b"T") + encode(2, encode(6, _DT_FLOAT)))
    node = encode(1, b"distance") + encode(2, b"SquaredDifference") + inputs + dtype
    return graph.read_bytes() + encode(1, node)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time rebuilds of the example client.")
    parser.add_argument("graphs", nargs="*", type=Path, metavar="GRAPH")
    parser.add_argument("--runtime", default="static", help="as for `resolver rebuild`")
    parser.add_argument("--platform", help="as for `resolver rebuild`")
    parser.add_argument("--select", default="types", help="as for `resolver rebuild`")
    arguments = parser.parse_args()
    mfcc, mfsc = arguments.graphs or (_EXAMPLES / "mfcc.pb", _EXAMPLES / "mfsc.pb")
    tools = ("--tf", provision.TENSORFLOW, "--source", provision.tensorflow_tree())
    with tempfile.TemporaryDirectory() as scratch:
        cache, out, extended = (Path(scratch, name) for name in ("cache", "out", "more.pb"))
        share_downloads(cache)
        extended.write_bytes(_with_one_more_op(mfsc))
        client = shutil.copytree(_EXAMPLES / "native_client", Path(scratch, "native_client"))
        command = [sys.executable, "-m", "resolver", "rebuild", "--build", client / "BUILD", *tools]
        command += ["--bazel", provision.bazel(), "--select", arguments.select, "--out", out]
        command += ["--runtime", arguments.runtime]
        command += ["--platform", arguments.platform] if arguments.platform else []
        steps = {
            "Cold build, MFCC": mfcc,
            "MFCC to MFSC": mfsc,
            "One more op": extended,
            "No change": extended,
        }
        print("| Step | Wall | CPU | Load | Library |\n|---|--:|--:|--:|--:|")
        try:
            for name, model in steps.items():
                cpu, start = cpu_seconds(cache), time.monotonic()
                environment = {**os.environ, "RESOLVER_CACHE": str(cache)}
                result = subprocess.run(
                    [*map(str, command), model], env=environment, capture_output=True, text=True
                )
                if result.returncode:
                    sys.exit(f"{name} failed:\n{result.stderr[-2000:]}")
                wall, cpu = time.monotonic() - start, cpu_seconds(cache) - cpu
                size = (out / "libdeepspeech.so").stat().st_size / 1e6
                load = os.getloadavg()[0]
                row = f"{name} | {wall:.1f} s | {cpu:.0f} s | {load:.1f} | {size:.2f} MB"
                print(f"| {row} |", flush=True)
        finally:
            stop_bazel(cache)


if __name__ == "__main__":
    main()
