"""`resolver ops`."""

from enum import Enum
from typing import Annotated

import typer

from resolver import dtypes
from resolver.cli import options
from resolver.cli.output import note, show, show_json, show_table
from resolver.model import Need, read_needs
from resolver.text.quoting import one_line


class Format(str, Enum):
    text = "text"
    names = "names"
    json = "json"


def command(
    models: options.Models,
    device: options.DeviceOption = options.Device.cpu,
    form: Annotated[Format, typer.Option("--format", help="How to print them.")] = Format.text,
) -> None:
    """List the ops and dtypes in some models, function bodies included.

    \b
    Examples:
      resolver ops output_graph.pb
      resolver ops saved_model/ --format names
    """
    needs = read_needs(models, device.value)
    for text in needs.notes:
        note(f"note: {one_line(text)}")
    if form is Format.json:
        rows = [
            {
                "op": need.op,
                "types": dict(need.types),
                "device": need.device,
                "label": need.label,
                "count": need.count,
                "dormant": need.dormant,
                "nodes": [vars(node) for node in need.examples],
            }
            for need in needs.items
        ]
        show_json({"models": [vars(model) for model in needs.models], "ops": rows})
    elif form is Format.text:
        show_table(("OP", "NODES", "TYPES"), ((n.op, str(n.count), _about(n)) for n in needs.items))
    elif needs.items:
        show("\n".join(map(one_line, needs.op_names)))


def _about(need: Need) -> str:
    remarks = (
        dtypes.describe(need.types),
        need.device and f"(pinned to {need.device})",
        need.label and f"(kernel label {need.label})",
        need.dormant and f"(never runs: {need.dormant})",
    )
    return " ".join(filter(None, remarks))
