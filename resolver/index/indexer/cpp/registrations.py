"""The kernels and ops in one preprocessed file."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from resolver.index import Kernel, OpDef
from resolver.index.indexer.cpp import c_api
from resolver.index.indexer.cpp.attributes import TypeClasses, parse_attr
from resolver.index.indexer.cpp.scope import Scope
from resolver.index.indexer.cpp.text import Call, NotUnderstood, arguments, chain

_DEVICES = ("CPU", "GPU", "DEFAULT")


@dataclass
class Registrations:
    kernels: list[Kernel] = field(default_factory=list)
    ops: list[OpDef] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def read_registrations(path: str, text: str, scope: Scope, classes: TypeClasses) -> Registrations:
    found = Registrations()

    @contextmanager
    def reading(what: str) -> Iterator[None]:
        try:
            yield
        except (NotUnderstood, IndexError, ValueError) as error:
            found.problems.append(f"{what} was left out: {error}")

    def add_kernel(calls: Iterable[Call], class_name: str, system: bool) -> None:
        kernel = _kernel(list(calls), scope, class_name, path, system)
        if kernel.device in _DEVICES:
            found.kernels.append(kernel)

    for marker in re.finditer(r"resolver_(kernel|op)\(", text):
        with reading("a kernel" if marker[1] == "kernel" else "an op"):
            if marker[1] == "kernel":
                (system, class_name, *builder), _ = arguments(text, marker.end())
                add_kernel(chain(",".join(builder)), scope.string(class_name), system == "1")
            else:
                calls = list(chain(text, marker.start()))
                found.ops.append(_op(calls, scope, classes, path, found.problems))
    with reading("a registration through the C API"):
        for calls, class_name in c_api.kernels(text):
            with reading("a kernel"):
                add_kernel(calls, class_name, False)
        for calls in c_api.ops(text):
            with reading("an op"):
                found.ops.append(_op(calls, scope, classes, path, found.problems))
    return found


def _kernel(calls: list[Call], scope: Scope, class_name: str, path: str, system: bool) -> Kernel:
    if not calls or calls[0].name != "Name":
        raise NotUnderstood("its builder does not start with Name(...)")
    device, label, priority = "", "", 0
    constraints: dict[str, tuple[str | int | bool, ...]] = {}
    for call in calls[1:]:
        values: list[str | int | bool] | None = None
        if call.name == "Device":
            device = scope.device(call.arguments[0])
        elif call.name == "Label":
            label = scope.string(call.arguments[0])
        elif call.name == "Priority":
            priority = int(call.arguments[0])
        elif call.name == "TypeConstraint" and call.template:
            values = [scope.dtype(call.template)]
        elif call.name == "TypeConstraint":
            values = [*scope.dtypes(call.arguments[1])]
        elif call.name == "AttrConstraint":
            written = call.arguments[1]
            listed = arguments(written, 1)[0] if written.startswith("{") else [written]
            values = [_constant(item, scope) for item in listed]
        elif call.name != "HostMemory":
            raise NotUnderstood(f"its builder calls {call.name}(...)")
        if values is not None:
            # TensorFlow requires every constraint to hold, so two on one attribute intersect.
            attr = scope.string(call.arguments[0])
            constraints[attr] = tuple(v for v in values if v in constraints.get(attr, values))
    op = scope.string(calls[0].arguments[0])
    return Kernel(op, device, label, constraints, class_name, path, "", priority, system=system)


def _constant(expression: str, scope: Scope) -> str | int | bool:
    if expression in ("true", "false"):
        return expression == "true"
    return int(expression) if re.fullmatch(r"-?\d+", expression) else scope.string(expression)


def _op(
    calls: list[Call], scope: Scope, classes: TypeClasses, path: str, problems: list[str]
) -> OpDef:
    name = scope.string(calls[0].arguments[0])
    attrs = {}
    signature: dict[str, list[str]] = {"Input": [], "Output": []}
    for call in calls[1:]:
        try:
            if call.name == "Attr":
                attr, definition = parse_attr(scope.string(call.arguments[0]), classes)
                attrs[attr] = definition
            elif call.name in signature:
                signature[call.name].append(" ".join(scope.string(call.arguments[0]).split()))
        except NotUnderstood as error:
            problems.append(f"an {call.name} of op {name} was left out: {error}")
    inputs, outputs = tuple(signature["Input"]), tuple(signature["Output"])
    # TensorFlow marks an op that takes or gives a resource as stateful by itself.
    stateful = any(call.name in ("SetIsStateful", "SetDoNotOptimize") for call in calls) or any(
        re.search(r":.*\bresource\b", argument) for argument in inputs + outputs
    )
    return OpDef(name, attrs, inputs, outputs, stateful, path)
