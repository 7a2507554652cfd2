"""`resolver ops`."""

from collections.abc import Iterable
from enum import Enum
from typing import Annotated

import typer

from resolver import dtypes
from resolver.cli import loading, options
from resolver.cli.output import print_notes, show, show_json, show_table
from resolver.host.quoting import one_line
from resolver.model import ModelInfo, Need, Needs
from resolver.model.calls import UNREACHED, UNREACHED_CALL


class Format(str, Enum):
    text = "text"
    names = "names"
    json = "json"


@options.with_usage
def command(
    models: options.Models,
    device: options.DeviceOption = options.Device.cpu,
    form: Annotated[Format, typer.Option("--format", help="How to print them.")] = Format.text,
    usage: options.Usage = options.NO_FLAGS,
) -> None:
    """List the ops and dtypes in some models, function bodies included, and their signatures.

    \b
    Examples:
      resolver ops output_graph.pb
      resolver ops saved_model/ --format names
    """
    needs = loading.load_needs(models, device, usage)
    print_notes(needs.notes)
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
        traced = [{"op": need.op, "types": dict(need.types)} for need in needs.traced]
        requested = [each._asdict() for each in needs.requested]
        models_json = list(map(_document, needs.models))
        show_json({"models": models_json, "ops": rows, "traced": traced, "requested": requested})
    elif form is Format.text:
        lines = [(need.op, str(need.count), _details(need)) for need in needs.items]
        lines += [(need.op, "traced", _details(need)) for need in needs.traced]
        lines += [(each.op, "--op", dtypes.describe(each.types)) for each in needs.requested]
        show_table(("OP", "NODES", "TYPES"), lines)
        for model in needs.models:
            _show_signatures(model)
    elif names := _names(needs):
        show("\n".join(map(one_line, names)))


def _names(needs: Needs) -> list[str]:
    """The requested ops and those of the models, except those that the workload leaves out."""
    left_out = (UNREACHED, UNREACHED_CALL)
    names = {need.op for need in (*needs.items, *needs.traced) if need.dormant not in left_out}
    return sorted(names | {each.op for each in needs.requested})


def _document(model: ModelInfo) -> dict[str, object]:
    return {
        "path": model.path,
        "format": model.format,
        "producer": model.producer,
        "tensorflow_version": model.tensorflow_version,
        "tags": model.tags,
        "signatures": {
            name: {"inputs": dict(inputs), "outputs": dict(outputs)}
            for name, inputs, outputs in model.signatures
        },
    }


def _show_signatures(model: ModelInfo) -> None:
    def listed(pairs: Iterable[tuple[str, str]]) -> str:
        return ", ".join(f"{key}={tensor}" for key, tensor in pairs) or "-"

    if model.signatures:
        tags = f", with the tags {','.join(model.tags)}" if model.tags else ""
        show("\n" + one_line(f"Signatures of {model.path}{tags}:"))
        rows = (
            (name, listed(inputs), listed(outputs)) for name, inputs, outputs in model.signatures
        )
        show_table(("SIGNATURE", "INPUTS", "OUTPUTS"), rows)


def _details(need: Need) -> str:
    remarks = (
        dtypes.describe(need.types),
        need.device and f"(pinned to {need.device})",
        need.label and f"(kernel label {need.label})",
        need.dormant and f"(never runs: {need.dormant})",
    )
    return " ".join(filter(None, remarks))
