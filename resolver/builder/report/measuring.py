"""Adding up a linker's map by source file, and naming the ops and nodes behind each."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from resolver import dtypes
from resolver.bazel.labels import name_of
from resolver.builder.compile.units import Unit
from resolver.builder.report.batches import Batch
from resolver.builder.report.items import Group, Item, Report, Use
from resolver.builder.report.linkmap import read_pieces
from resolver.builder.report.origins import Origins, object_name
from resolver.builder.report.timings import load_times
from resolver.builder.results import BuildResult
from resolver.errors import InputError
from resolver.host.files import unreadable
from resolver.index.tree.sources import Sources
from resolver.plan import Plan, Provision

_LINKER = "the linker"


def measure(result: BuildResult) -> Report:
    """The report of a library that was built with `Options(link_map=True)`."""
    linked = result.linked
    if linked.link_map is None:
        raise InputError(
            f"{result.library}: was linked without a map", "Rebuild it with link_map=True."
        )
    times = load_times(result.runtime)
    sources = Sources(linked.tree) if linked.tree else None
    batches = {name: Batch(files, sources) for name, files in linked.batches.items() if sources}
    # An archive or a wheel has another size than the library that the map describes.
    is_packaged = any(each.form != "shared" for each in result.packages[:1])
    library = linked.library if is_packaged else result.library
    report = measure_map(library, linked.link_map, result.plan, linked.units, times, batches)
    return replace(report, size_before=None if is_packaged else result.size_before)


def measure_map(
    library: Path,
    link_map: Path,
    plan: Plan,
    units: Iterable[Unit],
    times: Mapping[str, float],
    batches: Mapping[str, Batch] = {},
) -> Report:
    """`batches` are the objects that hold several files, by name."""
    try:
        pieces = read_pieces(link_map.read_text(errors="replace"))
        size = library.stat().st_size
    except OSError as error:
        raise unreadable(error.filename, error) from error
    if not pieces:
        raise InputError(
            f"{link_map}: not a map of GNU ld, gold or lld", "Link with one of them for a report."
        )
    by_object: Counter[str] = Counter()
    by_section: Counter[str] = Counter()
    for piece in pieces:
        batch = batches.get(object_name(piece.origin))
        origin = batch.file_of(piece.name) or piece.origin if batch else piece.origin
        (by_object if origin else by_section)[origin or piece.section] += piece.size
    by_section["headers, padding and symbols"] = size - sum(piece.size for piece in pieces)

    origins = Origins(plan.index, units, times)
    items = [origins.item(origin, amount) for origin, amount in by_object.items()]
    items = _with_uses(items, plan)
    items += [Item(Group.LINKER, _LINKER, name, amount) for name, amount in by_section.items()]
    return Report(
        library=library,
        size=size,
        size_before=None,
        tensorflow=plan.index.release.version,
        models=tuple(model.path for model in plan.needs.models),
        items=tuple(sorted((i for i in items if i.size > 0), key=lambda i: (-i.size, i.source))),
    )


def _with_uses(items: list[Item], plan: Plan) -> list[Item]:
    by_source: dict[str, list[Provision]] = defaultdict(list)
    by_target: dict[str, list[Provision]] = defaultdict(list)
    for provision in plan.provisions:
        by_source[provision.op_def.source].append(provision)
        if provision.kernel:
            by_source[provision.kernel.source].append(provision)
            by_target[provision.kernel.target].append(provision)
    present = {item.source for item in items}
    # A runtime without Grappler leaves out the kernels that the plan holds for it.
    linked = [p for p in plan.provisions if p.kernel is None or p.kernel.source in present]
    reach = {label: {t.label for t in plan.index.closure([label])} for label in by_target}

    def served_by(item: Item) -> list[Provision]:
        if item.source in by_source or item.group is not Group.KERNELS:
            return by_source.get(item.source, [])
        if plan.index.registers(item.source):
            return []
        # A helper serves the kernels of its own target, or else of those that depend on it. Many
        # targets share one long list of deps, so targets with a similar name are preferred.
        users = [label for label in reach if item.target in reach[label]]
        alike = [label for label in users if _first_word(label) == _first_word(item.target)]
        chosen = [item.target] if item.target in by_target else alike or users
        return [provision for label in chosen for provision in by_target[label]]

    return [
        replace(item, uses=tuple(_use(p, plan) for p in served_by(item) if p in linked))
        for item in items
    ]


def _first_word(label: str) -> str:
    return name_of(label).partition("_")[0]


def _use(provision: Provision, plan: Plan) -> Use:
    need = provision.need
    several = len(plan.needs.models) > 1
    why = [str(node) if several or node.function else node.node for node in need.examples]
    if provision.reason:
        why = [provision.reason]
    elif need.count > len(why):
        why.append(f"and {need.count - len(why)} more")
    return Use(need.op, dtypes.describe(need.types), tuple(why))
