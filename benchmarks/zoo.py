"""Build libtensorflow for the models of the zoo, and hold it to their stored outputs.

usage: python -m benchmarks.zoo [--together] [--platform NAME] [--data FOLDER] [MODEL...]

`resolver build` verifies each library against Python TensorFlow. Then a C program runs the model
in the delivered file, and its outputs are compared with those that the zoo stores.
"""

import argparse
import base64
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from resolver import dtypes
from resolver.builder.toolchain import emulators, zig
from resolver.builder.toolchain.platforms import host_platform, platform_named
from resolver.builder.verify.runner import Runner
from resolver.host.downloads import Fetcher
from resolver.host.sizes import format_size

_ZOO = Path(__file__).resolve().parents[2] / "shared" / "data" / "zoo"

_MISCOMPILED = {"ssd_detector"}
"""Their stored outputs come from a wrong rewrite of Grappler's, so only `build` judges them."""


def _workload(entry: dict[str, Any]) -> list[str]:
    if entry["signature"]:
        return ["--signature", entry["signature"]]
    return ["--feed", ",".join(entry["feeds"]), "--fetch", ",".join(entry["fetches"])]


def _inputs(zoo: Path, group: dict[str, Any]) -> dict[str, Any]:
    """The stored inputs, by tensor. Where models share a name, `build` makes theirs up."""
    uses = Counter(tensor for entry in group.values() for tensor in entry["feeds"])
    return {
        tensor: np.load(zoo / name / "inputs.npz")[key]
        for name, entry in group.items()
        if all(uses[tensor] == 1 for tensor in entry["feeds"])
        for tensor, key in entry["feeds"].items()
    }


def _encoded(name: str, array: Any) -> dict[str, Any]:
    """A tensor in the runner's form."""
    dtype, data = dtypes.from_spelling(str(array.dtype)), array.tobytes()
    if array.dtype.kind in "SU":
        items = [item.encode() if isinstance(item, str) else item for item in array.flat]
        dtype, data = "DT_STRING", b"".join([*(_varint(len(item)) for item in items), *items])
    text = base64.b64encode(data).decode()
    return {
        "name": name,
        "dtype": dtypes.to_number(dtype),
        "shape": list(array.shape),
        "data": text,
    }


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _error(stored: Any, found: dict[str, Any]) -> float:
    """The largest difference, as a share of the largest magnitude. Other dtypes must be equal."""
    expected = _encoded("", stored)
    if (expected["dtype"], expected["shape"]) != (found["dtype"], found["shape"]):
        return np.inf
    if expected["data"] == found["data"] or stored.dtype.kind not in "fc":
        return 0.0 if expected["data"] == found["data"] else np.inf
    values = np.frombuffer(base64.b64decode(found["data"]), stored.dtype).astype(complex)
    return float(np.abs(values - stored.ravel()).max() / np.abs(stored).max())


def check(runner: Runner, library: Path, zoo: Path, name: str, entry: dict[str, Any]) -> str:
    """The verdict on one model in one library."""
    inputs, outputs = (np.load(zoo / name / f"{kind}.npz") for kind in ("inputs", "outputs"))
    step = {
        "feeds": [_encoded(tensor, inputs[key]) for tensor, key in entry["feeds"].items()],
        "fetches": [{"name": tensor} for tensor in entry["fetches"]],
        "targets": [],
    }
    found = runner.run_in_c_api(library, zoo / entry["path"], entry["tags"] or None, [step])
    stored = [outputs[key] for key in entry["fetches"].values()]
    errors = [_error(*pair) for pair in zip(stored, found, strict=True)]
    allowed = (
        1e-2 if any(array.dtype == np.float16 for array in (*stored, *inputs.values())) else 1e-4
    )
    if name in _MISCOMPILED and max(errors) > allowed:
        return f"as written | {max(errors):.1e}"
    return f"{'pass' if max(errors) <= allowed else 'FAIL'} | {max(errors):.1e}"


def main() -> int:
    parser = argparse.ArgumentParser(description="Build libtensorflow for the zoo's models.")
    parser.add_argument("names", nargs="*", metavar="MODEL", help="default: all")
    parser.add_argument("--together", action="store_true", help="one library for all the models")
    parser.add_argument("--platform", default=host_platform().name)
    parser.add_argument("--data", type=Path, default=_ZOO)
    parser.add_argument("--keep", type=Path, help="leave the libraries in this folder")
    options = parser.parse_args()
    zoo, platform = options.data.absolute(), platform_named(options.platform)
    listed = json.loads((zoo / "expected.json").read_text())
    entries = {name: listed[name] for name in options.names or listed}
    groups = [entries] if options.together else [{name: entry} for name, entry in entries.items()]
    compiler = zig.pinned_compiler(platform, "", Fetcher())
    runner = Runner(compiler, emulators.emulator(platform, Fetcher()))

    print("| Model | Library | Build | Result | Error |\n|---|--:|--:|---|--:|")
    failures = 0
    for group in groups:
        with tempfile.TemporaryDirectory() as scratch:
            out = (options.keep or Path(scratch)) / (
                "all" if options.together else next(iter(group))
            )
            command = [sys.executable, "-m", "resolver", "build", "--platform", platform.name]
            for entry in group.values():
                command += [str(zoo / entry["path"]), *_workload(entry)]
            np.savez(inputs := Path(scratch, "inputs.npz"), **_inputs(zoo, group))
            command += ["--inputs", str(inputs)]
            start = time.monotonic()
            built = subprocess.run([*command, "--out", out], capture_output=True, text=True)
            seconds, library = time.monotonic() - start, out / "lib" / "libtensorflow.so.2"
            if built.returncode:
                print(built.stderr[built.stderr.find("error: ") :], file=sys.stderr)
            for name, entry in group.items():
                size = "" if built.returncode else format_size(library.stat().st_size)
                verdict = (
                    "FAIL | " if built.returncode else check(runner, library, zoo, name, entry)
                )
                failures += verdict.startswith("FAIL")
                print(f"| {name} | {size} | {seconds:.0f} s | {verdict} |", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
