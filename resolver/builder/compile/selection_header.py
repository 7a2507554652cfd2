"""The C++ file that wraps a unit: it selects ops, kernels and dtypes, and includes the sources."""

import re
from collections.abc import Iterable

from resolver import dtypes
from resolver.builder.compile.batches import batch_text
from resolver.builder.compile.units import Unit, listed
from resolver.host.templates import render
from resolver.index.tree.sources import Sources

CAST_MACRO = "CAST_CASE"

_TYPE_MACROS = "tensorflow/core/framework/register_types.h"
_ONE_TYPE = re.compile(r"^#define TF_CALL_([a-z]\w*)\(m\)", re.MULTILINE)
_KERNELS = "tensorflow/core/kernels/"


def dispatches_on_types(sources: Sources, source: str) -> bool:
    """Whether leaving dtypes out changes a file. If not, every model can share its object."""
    headers = sources.reach([source], lambda name: name.startswith(_KERNELS))
    return any("TF_CALL_" in sources.text(path) for path in (source, *headers.values()))


def cast_header(sources: Sources, source: str) -> str:
    """The header with the macro that spells out each cast, if `source` uses that macro."""
    if CAST_MACRO in sources.text(source):
        for sought, place in sources.includes(source).items():
            if f"#define {CAST_MACRO}(" in sources.text(place):
                return sought
    return ""


def unit_text(unit: Unit, sources: Sources, forced: Iterable[str], check: str) -> str:
    """The `forced` headers come before the unit's sources, and the header `check` after them."""
    if unit.custom:
        return _custom_unit_text(unit, sources)
    dropped = []
    if unit.types is not None and dispatches_on_types(sources, unit.source):
        dropped = [
            name
            for name in sorted(set(_ONE_TYPE.findall(sources.text(_TYPE_MACROS))))
            if dtypes.from_spelling(name.replace("tstring", "string")) not in unit.types
        ]
    return render(
        "kernels/unit.cc.j2",
        unit=unit,
        ops=listed(unit.ops or ()),
        kernels=listed(unit.kernels),
        forced=forced,
        dropped_types=dropped,
        batch=batch_text((*unit.merged, unit.source), sources.text, check),
        cast_header=cast_header(sources, unit.source),
    )


def _custom_unit_text(unit: Unit, sources: Sources) -> str:
    included = sources.included_names(unit.sources, lambda name: name in sources.added)
    # The selection includes TensorFlow's headers, which a helper file should not wait for.
    may_register = any(name.startswith("tensorflow/") for name in included)
    numbers = None if unit.types is None else set(map(dtypes.to_number, unit.types))
    return render(
        "kernels/custom_unit.j2",
        source=unit.source,
        selects=may_register and not unit.source.endswith(".c"),
        ops="*" if unit.ops is None else listed(unit.ops),
        dtypes=None if numbers is None else sum(1 << number for number in numbers),
    )
