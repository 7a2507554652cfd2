"""Compare the bundled indexes with the registries of TensorFlow's wheels.

Usage: python -m benchmarks.conformance REGISTRIES_FOLDER > docs/conformance.md
"""

import gzip
import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from resolver.index import Index, bundled_index

WHEELS = {"1.14": "1.14.0", "1.15": "1.15.5", "2.3": "2.3.0", "2.14": "2.14.1", "2.21": "2.21.0"}
HOST = ("CPU", "DEFAULT")

Key = tuple[str, str, str, str]

_TEST_OPS = (
    "DevicePlacementOp|DtypeWithDefaultOp|GetDeadline|GraphDefVersion|IsResourceHandleRefCounting"
    "|IsTensorFloat32Enabled|KernelLabel(Required)?|MakeWeakResourceHandle|Old|TestAttr"
    "|Resource(Create|Initialized|Using)Op|Sleep(Identity)?Op|StubResourceHandleOp"
)
# By op: the cause of a kernel that only the wheel has, and whether it is left aside.
_ONLY_IN_WHEEL = (
    (_TEST_OPS, "test op of `python/framework/test_ops.cc`", True),
    (
        r"_Mkl\w+|_?(Fused)?Quantized\w+|_Fused\w+|Requantiz\w+PerChannel",
        "oneDNN kernel, in `kernels/mkl`; `-D INTEL_MKL` indexes it",
        True,
    ),
    (
        "Fact",
        "its labels are deciphered by C++ code at start-up; the indexer names the file",
        False,
    ),
    (r"\w*TRT\w+|GetCalibrationDataOp", "needs TensorRT (`-D GOOGLE_TENSORRT`)", False),
    ("AssignVariableOp|DecodeJxl", "added between the indexed commit and the release", False),
)
# By source file: the same, for a kernel that only the index has.
_ONLY_IN_INDEX = (
    ("/contrib/", "contrib library that the wheel loads only on demand", True),
    ("^tensorflow/python/", "Python's own kernel", True),
    ("/lite/", "library that the wheel loads only on demand", False),
    ("check_preemption|sobol_op", "its target is not linked into the wheel", False),
)


@dataclass
class Comparison:
    agreed: int
    missing: Counter[tuple[str, bool, str]]
    """How many registrations only the wheel has, by cause, whether left aside, and op."""
    extra: Counter[tuple[str, bool, str]]

    def _share(self, differences: Counter[tuple[str, bool, str]]) -> float:
        counted = sum(count for (_, aside, _), count in differences.items() if not aside)
        return self.agreed / (self.agreed + counted)

    @property
    def recall(self) -> float:
        return self._share(self.missing)

    @property
    def precision(self) -> float:
        return self._share(self.extra)


def key(op: str, device: str, label: str, constraints: Mapping[str, Iterable[object]]) -> Key:
    """A registration. The registries record the values of type constraints alone."""
    types = {k: sorted(str(v) for v in vs if str(v)[:3] == "DT_") for k, vs in constraints.items()}
    return op, device, label, json.dumps(types, sort_keys=True)


def load_registry(path: Path) -> Any:
    return json.loads(gzip.decompress(path.read_bytes()))


def compare(
    index: Index, kernels: Iterable[Mapping[str, Any]], devices: Iterable[str]
) -> Comparison:
    cuda = "GPU" in devices
    wheel = {
        key(k["op"], k["device"], k["label"], k["constraints"])
        for k in kernels
        if k["device"] in devices
    }
    ours = {
        key(k.op, k.device, k.label, k.constraints): k.source
        for k in index.all_kernels()
        if k.device in devices
        and (cuda or not k.cuda_only or key(k.op, k.device, k.label, k.constraints) in wheel)
    }
    missing, extra = Counter[tuple[str, bool, str]](), Counter[tuple[str, bool, str]]()
    for op, _, label, _ in wheel - set(ours):
        name = "_Mkl" + op if "Mkl" in label else op
        causes = ((c, aside) for pattern, c, aside in _ONLY_IN_WHEEL if re.fullmatch(pattern, name))
        missing[(*next(causes, ("unexplained", False)), op)] += 1
    for registration in set(ours) - wheel:
        source = ours[registration]
        causes = ((c, aside) for pattern, c, aside in _ONLY_IN_INDEX if re.search(pattern, source))
        extra[(*next(causes, ("unexplained", False)), registration[0])] += 1
    return Comparison(len(wheel & set(ours)), missing, extra)


def _rows(name: str, side: str, differences: Counter[tuple[str, bool, str]]) -> Iterable[str]:
    for cause, aside in sorted({each[:2] for each in differences}):
        ops = {op: count for (c, _, op), count in sorted(differences.items()) if c == cause}
        listed = f"{len(ops)} ops, left aside" if aside else ", ".join(f"`{op}`" for op in ops)
        yield f"| {name} | {side} | {sum(ops.values())} | {listed} | {cause} |"


def main() -> None:
    cases = [(version, version, HOST) for version in WHEELS] + [("2.3 GPU", "2.3", ("GPU",))]
    figures, differences = [], []
    for name, version, devices in cases:
        kernels = load_registry(Path(sys.argv[1], f"tf-{WHEELS[version]}.json.gz"))["kernels"]
        result = compare(bundled_index(version), kernels, devices)
        shares = f"{result.recall:.2%} | {result.precision:.2%}"
        figures.append(f"| {name} | {WHEELS[version]} | {result.agreed} | {shares} |")
        differences += [*_rows(name, "wheel", result.missing), *_rows(name, "index", result.extra)]
    print(
        "# Conformance of the bundled indexes\n",
        "This page compares the bundled indexes with the kernel registries of released wheels.",
        "`python -m benchmarks.conformance REGISTRIES_FOLDER` writes it. A registration is an op,",
        "a device, a label and type constraints. A row covers CPU and DEFAULT unless it says GPU.",
        "Recall is the share of the wheel's registrations that the index has. Precision is the",
        "share of the index's that the wheel has. Those marked *left aside* count in neither.\n",
        "| Index | Wheel | In both | Recall | Precision |\n|---|---|---|---|---|",
        *figures,
        "\n## Every difference\n",
        "| Index | Only in the | Count | Ops | Cause |\n|---|---|---|---|---|",
        *differences,
        sep="\n",
    )


if __name__ == "__main__":
    main()
