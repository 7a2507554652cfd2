"""The time of Flex ops with our delegate, beside TensorFlow's own, in the same interpreter.

Usage: python -m benchmarks.flex [LIBRARY]

Without LIBRARY, it builds a delegate for its models. The two delegates take turns, with one thread
each, and the best round of each counts.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy
import tensorflow as tf

from resolver.builder.products.flex import LIBRARY
from resolver.builder.products.flex.worker.delegate import Delegate

# Rounds are short, so that even on a busy machine some of them are not interrupted.
_ROUNDS = 300
_ROUND_SECONDS = 0.0005
_RANDOM = numpy.random.RandomState(0)


def _loop(rows: Any) -> Any:
    items, state = tf.TensorArray(tf.float32, 0, dynamic_size=True), rows[0]
    for step in tf.range(tf.shape(rows)[0]):
        state = tf.math.erf(state + rows[step])
        items = items.write(step, state)
    return items.stack()


def _join(words: Any) -> Any:
    return tf.strings.length(tf.strings.join([words, words]))


def _floats(*shape: int) -> Any:
    return _RANDOM.uniform(-2, 2, shape).astype("f4")


_CASES: dict[str, tuple[Callable[[Any], Any], Any]] = {
    "Erf of 16 floats": (tf.math.erf, _floats(16)),
    "Erf of 65,536 floats": (tf.math.erf, _floats(65_536)),
    "A loop that fills a list of 64": (_loop, _floats(64, 32)),
    "StringJoin of 256 words": (_join, numpy.array([b"word %d" % n for n in range(256)], object)),
}


def _convert(function: Callable[[Any], Any], value: Any) -> bytes:
    traced = tf.function(function).get_concrete_function(
        tf.TensorSpec.from_tensor(tf.constant(value))
    )
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced], tf.Module())
    ops = tf.lite.OpsSet
    converter.target_spec.supported_ops = [ops.TFLITE_BUILTINS, ops.SELECT_TF_OPS]
    converter._experimental_lower_tensor_list_ops = False
    return bytes(converter.convert())


def _ready(path: Path, value: Any) -> Any:
    interpreter = tf.lite.Interpreter(str(path), num_threads=1)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], value)
    interpreter.invoke()
    return interpreter


def _round(interpreter: Any, calls: int) -> tuple[float, float]:
    """The microseconds of one call, on the clock and of the processor."""
    wall, cpu = time.perf_counter(), time.process_time()
    for _ in range(calls):
        interpreter.invoke()
    return (time.perf_counter() - wall) * 1e6 / calls, (time.process_time() - cpu) * 1e6 / calls


def main(folder: Path, given: str | None) -> None:
    paths = {name: folder / f"case_{number}.tflite" for number, name in enumerate(_CASES)}
    for name, path in paths.items():
        path.write_bytes(_convert(*_CASES[name]))
    library = Path(given or folder / "dist/lib" / LIBRARY)
    if not given:
        build = ("build", *paths.values(), "--as", "flex", "--out", folder / "dist")
        subprocess.run([sys.executable, "-m", "resolver", *map(str, build)], check=True)
    # An interpreter looks its delegate up when it is made, so the first ones get TensorFlow's.
    official = {name: _ready(path, _CASES[name][1]) for name, path in paths.items()}
    delegate = Delegate(str(library.absolute()))
    print("| Case | Official, µs | Ours, µs | Ratio | Ratio of CPU time |\n|---|--:|--:|--:|--:|")
    for name, path in paths.items():
        ours = _ready(path, _CASES[name][1])
        if not delegate.message("TakeExecuted"):
            sys.exit("The interpreter did not use our delegate.")
        calls = max(1, int(_ROUND_SECONDS * 1e6 / _round(official[name], 20)[1]))
        rounds = [[_round(each, calls) for each in (official[name], ours)] for _ in range(_ROUNDS)]
        (their_wall, their_cpu), (wall, cpu) = numpy.min(rounds, 0)
        ratios = f"{wall / their_wall:.2f} | {cpu / their_cpu:.2f}"
        print(f"| {name} | {their_wall:.1f} | {wall:.1f} | {ratios} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1] if sys.argv[1:] else None)
