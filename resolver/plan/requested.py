"""Turn the ops that `--op` asks for into needs, with a dtype for each type attribute."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

from resolver import dtypes
from resolver.errors import InputError
from resolver.index import Index, Kernel, OpDef
from resolver.index.history import add_ons_with, op_history
from resolver.model import Need, Needs
from resolver.model.requested import RequestedOp
from resolver.plan.gaps import open_need, serving_kernels
from resolver.plan.records import Gap

_Types = dict[str, str | tuple[str, ...]]

# The one kernel of Cast has code for each pair of these, and a build keeps only the planned pairs.
_CAST_TYPES = tuple(
    dtype
    for dtype in dtypes.IN_EVERY_RELEASE
    if not dtype.startswith(("DT_Q", "DT_STRING", "DT_RESOURCE", "DT_VARIANT"))
)


def requested_needs(needs: Needs, index: Index) -> Iterator[Need]:
    """The needs of the requested ops. One that no kernel serves is left as it was written."""
    for request in needs.requested:
        op_def = index.op(request.op)
        for types in stated_types(request, op_def):
            stated = open_need(request.op, types, index)
            if op_def is None:
                yield stated
                continue
            devices = dict.fromkeys(("CPU", needs.device))
            kernels = [k for device in devices for k in serving_kernels(stated, index, device)]
            complete = [each for k in kernels for each in _completions(types, op_def, k)]
            yield from [replace(stated, types=each) for each in complete] or [stated]


def stated_types(request: RequestedOp, op_def: OpDef | None) -> Iterator[_Types]:
    """Each combination of the request's dtypes, with the defaults of the other attributes.

    A name alone asks for the whole op, so it gets no defaults.
    """
    attrs = {name: attr for name, attr in op_def.attrs.items() if attr.is_type} if op_def else {}
    if op_def:
        _check_attributes(request, op_def, list(attrs))
    choices: dict[str, Sequence[str | tuple[str, ...]]] = {
        name: [attr.default]
        for name, attr in attrs.items()
        if request.types and attr.default and isinstance(attr.default, str | tuple)
    }
    for name, values in request.types.items():
        is_list = name in attrs and attrs[name].kind == "list(type)"
        choices[name] = [values] if is_list else values
    return _combinations(choices)


def with_suggestion(gap: Gap, known: Sequence[str]) -> Gap:
    """The gap of a requested op that is not among the `known` ones, and may be a typo."""
    if op_history(gap.need.op).defined or add_ons_with(gap.need.op):
        return gap
    import difflib  # Slow to load, and only a mistake needs it.

    by_key = {_key(op): op for op in sorted(known, reverse=True)}
    key = _key(gap.need.op)
    close = [key] if key in by_key else difflib.get_close_matches(key, by_key, 3, 0.75)
    names = " or ".join(f"--op {by_key[each]}" for each in close)
    advice = f"Did you mean {names}?" if close else "`resolver kernels` lists the ops."
    return replace(gap, advice=f"{advice} For a custom op, give its C++ to `build --op-source`.")


def _key(op: str) -> str:
    """Bindings spell `DecodeJpeg` as `decode_jpeg` or `decodeJpeg`."""
    return op.lower().replace("_", "")


def _check_attributes(request: RequestedOp, op_def: OpDef, names: Sequence[str]) -> None:
    for name in (name for name in request.types if name not in names):
        raise InputError(
            f"--op {request}: {op_def.name} has no type attribute {name!r}",
            f"Its type attributes are: {', '.join(names)}. --op {op_def.name} alone gives every "
            "dtype."
            if names
            else f"Its dtypes are fixed, so write --op {op_def.name}.",
        )


def _completions(types: _Types, op_def: OpDef, kernel: Kernel) -> Iterator[_Types]:
    """`types`, with every dtype that a kernel takes for each of the other type attributes."""
    choices: dict[str, Sequence[str | tuple[str, ...]]] = {k: [v] for k, v in types.items()}
    for name, attr in op_def.attrs.items():
        if not attr.is_type or name in types:
            continue
        allowed = attr.allowed or dtypes.IN_EVERY_RELEASE
        if name in kernel.constraints:
            registered = map(str, kernel.constraints[name])
            values = tuple(each for each in registered if not attr.allowed or each in allowed)
            choices[name] = values if attr.kind == "type" else [values]
        elif op_def.name == "Cast":
            choices[name] = _CAST_TYPES
        else:
            # The kernel looks at this dtype only as it runs, so one need can list them all.
            choices[name] = [allowed]
    return _combinations(choices)


def _combinations(choices: Mapping[str, Sequence[str | tuple[str, ...]]]) -> Iterator[_Types]:
    names = sorted(choices)
    for values in product(*(choices[name] for name in names)):
        yield dict(zip(names, values, strict=True))
