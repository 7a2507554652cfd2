"""Parsing the one-line summaries of ops, kernels and attributes that TensorFlow prints.

White space is ignored throughout, since pasted text loses and gains it anywhere.
"""

import re

from resolver import dtypes
from resolver.dtypes import Types, Value
from resolver.index import AttrDef, Kernel, OpDef

_DTYPE = "(?:{})(?:_REF)?".format("|".join(sorted(dtypes.BY_NUMBER, key=len, reverse=True)))
_TYPE_ATTR = re.compile(rf"(?:^|[\[,])([A-Za-z]\w{{0,80}})=({_DTYPE}|\[{_DTYPE}[\w,.]*\])")
_KERNEL = re.compile(
    r"device='(\w{1,40})'(?:;label='([^']{0,200})')?((?:;\w{1,80}in\[[^\[\]]{0,2000}\])*)"
)


def squash(text: str) -> str:
    return "".join(text.split())


def parse_types(text: str) -> Types:
    """The type attributes in `T=DT_FLOAT, keep_dims=false, Tin=[DT_INT32]`."""
    return {
        name: tuple(re.findall(_DTYPE, value)) if value.startswith("[") else value
        for name, value in sorted(_TYPE_ATTR.findall(squash(text)))
    }


def parse_kernels(op: str, text: str) -> list[Kernel]:
    """The kernels in lines such as `device='CPU'; T in [DT_FLOAT]`."""
    return [
        Kernel(
            op,
            device,
            label,
            {
                name: tuple(_value(item) for item in values.split(",") if item)
                for name, values in re.findall(r";(\w+)in\[(.*?)\]", constraints)
            },
        )
        for device, label, constraints in _KERNEL.findall(squash(text))
    ]


def parse_ops(text: str) -> list[OpDef]:
    """The ops in lines such as `Op<name=Abs; signature=x:T -> y:T; attr=T:type>`."""
    found = {}
    for name, rest in re.findall(r"Op<name=([\w>]+); signature=(.*)", text):
        specs = re.findall(r"; attr=(\w+):(\w+(?:\(\w+\))?)([^;]*)", rest)
        attrs = {attr: _attr(kind, details) for attr, kind, details in specs}
        found[name] = OpDef(name, attrs, stateful="is_stateful=true" in rest)
    return list(found.values())


def _attr(kind: str, details: str) -> AttrDef:
    stated = re.search(r',default=(\[[^\]]*\]|"[^"]*"|[\w.-]*)', details)
    default: Value = None
    if stated and kind == "list(type)":
        default = tuple(re.findall(r"DT_\w+", stated[1]))
    elif stated and kind in ("type", "string", "int", "bool"):
        default = _value(stated[1])
    # A list that was cut short with "..." is ignored, since it cannot rule a dtype out.
    allowed = re.search(r",allowed=\[([\w, ]*)\]", details)
    return AttrDef(
        kind, bool(stated), default, tuple(re.findall(r"DT_\w+", allowed[1] if allowed else ""))
    )


def _value(text: str) -> str | int | bool:
    if text in ("true", "false"):
        return text == "true"
    return int(text) if re.fullmatch(r"-?\d{1,20}", text) else text.strip('"')
