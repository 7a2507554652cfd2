"""From what an error shows to its cause and its cure, by the index."""

from collections.abc import Sequence
from dataclasses import dataclass

from resolver import dtypes
from resolver.dtypes import Types
from resolver.explain.symptoms import Symptom
from resolver.index import Index, OpDef, bundled_index, bundled_versions
from resolver.model import Need, Needs
from resolver.plan import Gap, Kind, gaps, grappler
from resolver.plan.lookup import accepts

_FLEX_DELEGATE = "//tensorflow/lite/delegates/flex:delegate"
_CHECK = (
    "An error names one op at a time: `resolver check MODEL --library LIB` (or --build FILE) "
    "finds the other missing ops at once."
)


@dataclass(frozen=True)
class Finding:
    op: str
    device: str
    types: Types
    kind: Kind
    """What the text shows."""
    cause: Kind
    """What the index makes of it."""
    targets: tuple[str, ...]
    advice: str
    count: int = 1


_Cure = tuple[Kind, Sequence[str], Sequence[str]]


def diagnose(symptom: Symptom, index: Index, needs: Needs | None = None) -> Finding:
    need = Need(symptom.op, symptom.types, variants=({},))
    op_def = index.op(symptom.op)
    kind = symptom.kind
    if kind is Kind.FLEX_MISSING:
        cure = _flex(need, index)
    elif kind is Kind.VERSION_SKEW:
        cure = _attribute(symptom)
    elif kind is Kind.UNKNOWN_OP_WARNING:
        cure = _orphan(need, op_def, index)
    elif not symptom.op:
        cure = kind, (), ["The text does not name the op. Paste the whole error.", _CHECK]
    elif op_def is None:
        cure = _unknown(need, index)
    elif gaps.is_python_only(index.kernels(need.op)):
        gap = gaps.diagnose(need, index, "CPU")
        kind, cure = gap.kind, (gap.kind, (), [gap.message + ".", gap.advice])
    elif kind is Kind.MISSING_OP_DEF:
        cure = _undefined(need, op_def, index)
    else:
        cure = _kernel(symptom, need, op_def, index, needs)
    cause, targets, sentences = cure
    advice = " ".join(filter(None, sentences))
    return Finding(
        symptom.op,
        symptom.device,
        symptom.types,
        kind,
        cause,
        tuple(targets),
        advice,
        symptom.count,
    )


def _open(need: Need, op_def: OpDef | None) -> Need:
    """The need, with the attributes that the text does not give left open."""
    attrs = op_def.attrs if op_def else ()
    return Need(need.op, need.types, variants=(dict.fromkeys(attrs),))


def _targets(need: Need, index: Index, device: str) -> list[str]:
    kernels = gaps.serving_kernels(_open(need, index.op(need.op)), index, device)
    return sorted({index.public_label(k.target) or k.target for k in kernels} - {""})


def _op_library(op_def: OpDef, index: Index) -> list[str]:
    return [index.public_label(op_def.target) or op_def.target] if op_def.target else []


def _flex(need: Need, index: Index) -> _Cure:
    subject = f"TensorFlow's {need.op}" if need.op else "TensorFlow ops"
    return (
        Kind.FLEX_MISSING,
        [_FLEX_DELEGATE, *_targets(need, index, "CPU")],
        [
            f"The model uses {subject} through TFLite's Flex delegate, which is not linked.",
            f"Link {_FLEX_DELEGATE} (tensorflow-lite-select-tf-ops on Android, "
            "TensorFlowLiteSelectTfOps on iOS), or convert the model with built-in ops alone.",
            "`resolver ops-to-targets MODEL.tflite` lists the kernels that it needs.",
        ],
    )


def _attribute(symptom: Symptom) -> _Cure:
    definitions = {version: bundled_index(version).op(symptom.op) for version in bundled_versions()}
    knowing = [
        v for v, op_def in definitions.items() if op_def and symptom.attribute in op_def.attrs
    ]
    versions = ", ".join(knowing)
    where = f"It is in TensorFlow {versions}." if versions else "No bundled version has it."
    return (
        Kind.VERSION_SKEW,
        (),
        [
            f"The model is newer than its runtime, whose {symptom.op or 'op'} has no attribute "
            f"{symptom.attribute!r}. No dep helps.",
            where if any(definitions.values()) else "",
            "Upgrade the runtime, or export the model with the runtime's version. If the attribute "
            "has its default value, strip_default_attrs=True leaves it out.",
        ],
    )


def _orphan(need: Need, op_def: OpDef | None, index: Index) -> _Cure:
    targets = _op_library(op_def, index) if op_def else []
    return (
        Kind.UNKNOWN_OP_WARNING,
        targets,
        [
            f"A kernel for {need.op} is linked without the op's definition. That is harmless "
            "unless the model uses the op.",
            f"To silence the warning, add {targets[0] if targets else 'its op library'}.",
        ],
    )


def _unknown(need: Need, index: Index) -> _Cure:
    gap = gaps.diagnose(need, index, "CPU")
    newer = [
        version
        for version in gaps.versions_defining(need.op)
        if bundled_index(version).release.graph_version > index.release.graph_version
    ]
    lead = "The model is newer than its runtime." if newer else ""
    return Kind.VERSION_SKEW if newer else gap.kind, (), [lead, gap.message + ".", gap.advice]


def _undefined(need: Need, op_def: OpDef, index: Index) -> _Cure:
    kernels = _targets(need, index, "CPU") or _targets(need, index, "GPU")
    targets = list(dict.fromkeys(kernels + _op_library(op_def, index)))
    versions = gaps.versions_defining(need.op)
    recent = versions and versions[0] != bundled_versions()[0]
    return (
        Kind.MISSING_OP_DEF,
        targets,
        [
            f"The binary does not define {need.op}. Add {' and '.join(targets) or op_def.source} "
            "to its deps, and to its ops_to_register.h if it has one.",
            f"Of the bundled versions, {versions[0]} is the first with this op: if the runtime is "
            "older than that, the model is newer than its runtime, so upgrade it."
            if recent
            else "",
            _CHECK,
        ],
    )


def _kernel(
    symptom: Symptom, need: Need, op_def: OpDef, index: Index, needs: Needs | None
) -> _Cure:
    device = symptom.device
    if device not in ("CPU", "GPU"):
        advice = (
            f"{need.op} has no kernel for {device} with these attributes. No dep helps: keep the "
            "node off that device, for example by turning jit_compile off."
        )
        return Kind.DEVICE_MISMATCH, (), [advice]
    targets = _targets(need, index, device)
    if not targets:
        gap = gaps.diagnose(_open(need, op_def), index, device)
        return gap.kind, (), _without_dep(symptom, gap)
    if symptom.kind is Kind.TYPE_MISMATCH:
        return _fewer_types(symptom, need, op_def, index, targets)
    if symptom.kind is Kind.DEVICE_MISMATCH and device == "GPU":
        versions = ", ".join(gaps.versions_serving(_open(need, op_def), device))
        return (
            Kind.DEVICE_MISMATCH,
            targets,
            [
                f"That build has {need.op} only on CPU. Run it there, or set allow_soft_placement.",
                f"A CUDA build of TensorFlow {versions} has the GPU kernel." if versions else "",
            ],
        )
    return (
        Kind.MISSING_KERNEL,
        targets,
        [
            f"The library was built without the {device} kernel of {need.op}.",
            f"Add {' and '.join(targets)} to its deps, and write its ops_to_register.h again if it "
            "has one.",
            _inserted(symptom, needs),
            _CHECK,
        ],
    )


def _without_dep(symptom: Symptom, gap: Gap) -> list[str]:
    """The advice, after why a kernel or a device that the error lists is of no use."""
    said = [gap.message + ". No dep helps."]
    if any(k.device.startswith("XLA") and accepts(k, symptom.types) for k in symptom.listed):
        said.append("The XLA kernel in the list does not count: it serves only compiled clusters.")
    if gap.kind is Kind.DEVICE_MISMATCH and "GPU" in symptom.devices and symptom.device == "CPU":
        return [
            *said,
            (
                "This build has a GPU but not the CUDA kernel, as with a Metal plug-in, so "
                "neither of its devices can run the op. Run that part on CPU, under "
                "tf.device('/CPU:0'), where TensorFlow picks another implementation."
            ),
        ]
    return [*said, gap.advice]


def _fewer_types(
    symptom: Symptom, need: Need, op_def: OpDef, index: Index, targets: list[str]
) -> _Cure:
    """The tree has the kernel, and the failing build has only others of the same op."""
    device = symptom.device
    if not need.types:
        kernels = gaps.on_device(index.kernels(need.op), device)
        existing, advice = gaps.alternatives(need, op_def, kernels)
        lead = f"{need.op} was given a dtype that it has no kernel for; on {device} {existing}."
        return Kind.TYPE_MISMATCH, (), [lead, advice]
    built = gaps.on_device(symptom.listed, device)
    existing, cast = gaps.alternatives(need, op_def, built) if built else ("", "")
    elsewhere = {k.device for k in symptom.listed if accepts(k, need.types)} & {"CPU", "GPU"}
    versions = ", ".join(gaps.versions_serving(_open(need, op_def), device))
    subject = f"{need.op} for {dtypes.describe(need.types)}"
    sentences = [
        f"That build has {subject} only on {min(elsewhere - {device})}."
        if elsewhere - {device}
        else f"That build lacks {subject} on {device}.",
        f"On {device} {existing}." if existing else "",
        f"This {device} kernel is in {' and '.join(targets)}, in TensorFlow {versions}."
        if versions
        else "",
    ]
    if device == "GPU":
        sentences.append("Upgrade, or run the node on CPU with allow_soft_placement.")
    else:
        sentences.append(
            "Slim mobile builds cut dtypes, as does an ops_to_register.h made for another model: "
            "rebuild with -D__ANDROID_TYPES_FULL__ and a header from `resolver header`."
        )
    return (
        Kind.TYPE_MISMATCH,
        targets,
        [*sentences, cast and "Otherwise, " + cast[0].lower() + cast[1:]],
    )


def _inserted(symptom: Symptom, needs: Needs | None) -> str:
    op = symptom.op
    absent = needs is not None and op not in needs.op_names
    if symptom.optimized or (grappler.may_insert(op) and (absent or op.startswith("_"))):
        return (
            f"Grappler inserted this {op} node, so it is not in the model. Setting "
            "disable_meta_optimizer in the session's options avoids it too."
        )
    if op.startswith("_"):
        return f"The runtime inserts {op}, so it is not in the model."
    return (
        f"{op} is not in the given model: check that it is the one that failed." if absent else ""
    )
