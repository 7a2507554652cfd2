"""Compare a wheel from `resolver build` with tensorflow-cpu, on the zoo's mobilenet_v2.

usage: python -m benchmarks.wheel [--data FOLDER] [--runs N]

Each starts in a new process of this Python, loads the model, and checks its first result. The sizes
leave out NumPy and the model, and TensorFlow's also leaves out the packages that it depends on.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from resolver.host.sizes import format_size

_ZOO = Path(__file__).resolve().parents[2] / "shared" / "data" / "zoo"
_SCRIPT = """
import numpy
x = numpy.load("inputs.npz")["x"]
{}
numpy.testing.assert_allclose(logits, numpy.load("outputs.npz")["logits"], atol=1e-4)
"""
_WITH_WHEEL = """
import mobilenet
logits = mobilenet.load()(x=x)["Identity_1"]
"""
_WITH_TENSORFLOW = """
import tensorflow as tf
with tf.Graph().as_default(), tf.compat.v1.Session() as session:
    tf.import_graph_def(tf.compat.v1.GraphDef.FromString(open("model.pb", "rb").read()), name="")
    logits = session.run(["Identity:0", "Identity_1:0", "Identity_2:0"], {"x:0": x})[1]
"""


def _size(paths: Iterable[Path]) -> int:
    return sum(path.stat().st_size for path in paths if path.is_file())


def _seconds(code: str, folder: Path, site: Path) -> tuple[float, float]:
    """The wall time and the processor time of one process."""
    environment = {**os.environ, "PYTHONPATH": str(site)}
    command = [sys.executable, "-c", _SCRIPT.format(code)]
    start, used = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    return time.perf_counter() - start, sum(os.times()[2:4]) - used


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare a wheel with tensorflow-cpu.")
    parser.add_argument("--data", type=Path, default=_ZOO)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    folder = options.data.absolute() / "mobilenet_v2"
    with tempfile.TemporaryDirectory() as scratch:
        site = Path(scratch, "site")
        build = [sys.executable, "-m", "resolver", "build", str(folder / "model.pb"), "--feed=x"]
        build += ["--fetch=Identity,Identity_1,Identity_2", "--as=wheel", "--name=mobilenet"]
        build += [f"--inputs={folder / 'inputs.npz'}", f"--out={scratch}"]
        subprocess.run(build, stdout=sys.stderr, check=True)
        install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", f"--target={site}"]
        subprocess.run([*install, *Path(scratch).glob("*.whl")], check=True)
        sizes = (
            _size(site.rglob("*")) - _size(site.glob("mobilenet/models/*")),
            _size(Path(str(file.locate())) for file in metadata.files("tensorflow-cpu") or ()),
        )
        # The two take turns, so that other work on the machine slows both alike.
        rounds = [
            [_seconds(code, folder, site) for code in (_WITH_WHEEL, _WITH_TENSORFLOW)]
            for _ in range(options.runs)
        ]
    print(f"| | The wheel | tensorflow-cpu {metadata.version('tensorflow-cpu')} | Share |")
    print("|---|--:|--:|--:|")
    print(f"| Installed | {' | '.join(map(format_size, sizes))} | 1/{sizes[1] / sizes[0]:.0f} |")
    for kind, title in enumerate(("Time to the first result", "Processor time")):
        ours, theirs = (statistics.median(each[who][kind] for each in rounds) for who in (0, 1))
        print(f"| {title} | {ours:.2f} s | {theirs:.2f} s | 1/{theirs / ours:.0f} |")


if __name__ == "__main__":
    main()
