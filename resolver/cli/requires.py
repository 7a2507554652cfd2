"""`resolver requires`."""

import typer

from resolver.cli import findings, loading, options
from resolver.cli.output import print_notes, show, show_json
from resolver.host.quoting import one_line
from resolver.index.history import describe
from resolver.plan.releases import Requirement, Support, support


@options.with_usage
def command(
    models: options.Models,
    device: options.DeviceOption = options.Device.cpu,
    form: options.FormatOption = options.Format.text,
    usage: options.Usage = options.NO_FLAGS,
) -> None:
    """Print the oldest release of TensorFlow that runs some models, and what decides it.

    \b
    Examples:
      resolver requires saved_model/
      resolver requires encoder.pb decoder.pb --format json
    """
    found = support(loading.load_needs(models, device, usage))
    print_notes(found.notes)
    if form is options.Format.json:
        show_json(_document(found))
    else:
        show(_text(found))
    raise typer.Exit(1 if found.gaps else 0)


def _document(found: Support) -> dict[str, object]:
    oldest = found.releases[0]
    return {
        "release": None if found.gaps else oldest,
        "releases": found.releases,
        "because": [_reason(each, oldest) for each in found.because],
        "unresolved": [findings.gap_json(gap) for gap in found.gaps],
    }


def _reason(requirement: Requirement, since: str) -> dict[str, object]:
    return {
        "op": requirement.need.op,
        "since": since,
        "what": requirement.what,
        "attribute": requirement.attribute,
        "types": dict(requirement.need.types),
        "nodes": [vars(node) for node in requirement.need.examples],
    }


def _text(found: Support) -> str:
    lines = [f"TensorFlow {describe(found.releases)}"]
    if found.gaps:
        lines = ["No stock release is enough. Apart from what is unresolved: " + lines[0]]
    if found.because:
        lines.append(f"Before {found.releases[0]}, TensorFlow lacks:")
    for each in found.because:
        at = "".join(f", at {node}" for node in each.need.examples[:1])
        lines.append(f"  {one_line(f'{each}{at}')}")
    if found.gaps:
        lines += ["", findings.gaps_text(found.gaps)]
    return "\n".join(lines)
