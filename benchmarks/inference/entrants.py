"""Prepares what each library runs. A model, conversion or build that exists is used again."""

import importlib.util
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from resolver.reference.wheel import find_wheel
from tools import provision

ROOT = Path(__file__).resolve().parents[2]


class Entrant(NamedTuple):
    kind: str
    """How `contender` runs it."""
    library: Path
    files: Sequence[Path]
    """Those that count as the library's size."""
    model: Path


def _run_module(*arguments: object) -> None:
    command = [sys.executable, "-m", *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr[-3000:]}")


def write_model(name: str, folder: Path, deepspeech: Path | None) -> Path:
    is_speech = name == "deepspeech"
    if not (folder / "runs.json").exists():
        if is_speech and not deepspeech:
            sys.exit("Give DeepSpeech's graph with --deepspeech.")
        folder.mkdir(parents=True, exist_ok=True)
        _run_module("benchmarks.inference.models", name, folder, *[deepspeech] * is_speech)
    return folder / ("model.pb" if is_speech else "model")


def _ours(model: Path, build: str, *flags: str) -> Entrant:
    out = model.parent / build
    if not out.exists():
        workload = ["--signature", "serving_default"] * model.is_dir()
        inputs = model.parent / "inputs.npz"
        _run_module("resolver", "build", model, *workload, "--inputs", inputs, "--out", out, *flags)
    library = out / "lib" / "libtensorflow.so.2"
    return Entrant("c-api", library, [library], out / "models" / model.name if flags else model)


def _stock(model: Path) -> Entrant:
    wheel = find_wheel(None) or sys.exit("This Python has no TensorFlow: run tools/setup.")
    files = [wheel.include.parent / f"libtensorflow_{part}.so.2" for part in ("cc", "framework")]
    return Entrant("c-api", files[0], files, model)


def _converted(model: Path, name: str) -> Path:
    if not model.with_name(name).exists():
        _run_module("benchmarks.inference.conversions", model, model.with_name(name))
    return model.with_name(name)


def _litert(model: Path, name: str) -> Entrant | None:
    # Neither this converter nor ONNX's knows the BlockLSTM of DeepSpeech's graph.
    if not model.is_dir():
        return None
    package = importlib.util.find_spec("ai_edge_litert")
    if not package or not package.origin:
        sys.exit("This Python has no ai-edge-litert: run tools/setup.")
    folder = Path(package.origin).parent
    files = [folder / "libpywrap_litert_common.so"]
    return Entrant("litert", folder, files, _converted(model, name))


def _onnx_runtime(model: Path) -> Entrant | None:
    if not model.is_dir():
        return None
    folder = provision.onnx_runtime()
    files = list(folder.glob("onnxruntime/capi/libonnxruntime.so.*"))
    return Entrant("onnx", folder, files, _converted(model, "model.onnx"))


def _mozillas(model: Path) -> Entrant | None:
    if model.is_dir():
        return None
    library = provision.deepspeech_library("0.9.3")
    return Entrant("deepspeech", library, [library], model)


ENTRANTS: dict[str, Callable[[Path], Entrant | None]] = {
    "resolver": lambda model: _ours(model, "optimized", "--optimize"),
    "resolver-as-written": lambda model: _ours(model, "as-written"),
    # Random weights magnify errors far more than trained ones. The table has the error.
    "resolver-int8": lambda model: _ours(model, "int8", "--quantize", "int8", "--tolerance", "0.9"),
    "libtensorflow": _stock,
    "litert": lambda model: _litert(model, "model.tflite"),
    "litert-int8": lambda model: _litert(model, "int8.tflite"),
    "onnxruntime": _onnx_runtime,
    "mozilla": _mozillas,
}
"""Each returns None for a model that it cannot run."""
