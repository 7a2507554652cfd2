"""Compute the patch that makes a BUILD file cover a plan."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from resolver.buildfile import edit, review
from resolver.buildfile.changes import Changes, decide
from resolver.buildfile.conditions import ALWAYS
from resolver.buildfile.coverage import Catalogue
from resolver.buildfile.entries import Entry
from resolver.buildfile.heuristics import is_kernel_label
from resolver.buildfile.locate import Site, find_site
from resolver.buildfile.notes import generated_lists, notes_on_deps, notes_on_variants
from resolver.buildfile.patch import FileChange, Patch
from resolver.buildfile.placement import Placement, place
from resolver.buildfile.slim import use_slim_targets
from resolver.buildfile.source import BuildFile
from resolver.buildfile.variants import Variant, catalogue_for
from resolver.errors import InputError
from resolver.host.files import StrPath
from resolver.plan import Dep, Plan
from resolver.plan.selection import find_checkout


class _Draft(NamedTuple):
    """The edits that one version of the BUILD file needs."""

    site: Site
    catalogue: Catalogue
    changes: Changes
    placement: Placement
    copies: dict[Path, BuildFile]
    """The checkout's BUILD files, with slim targets."""

    @property
    def leaving(self) -> list[Entry]:
        return [*self.changes.remove, *self.placement.moved]


def make_patch(
    plan: Plan, build: StrPath, *, rule: str | None = None, prune: bool = False, slim: bool = False
) -> Patch:
    """The change that makes a BUILD file cover a plan. Nothing is written."""
    original = BuildFile.read(build)
    tree = _checkout(plan, original) if slim else None
    site = find_site(original, rule)
    name, catalogue = site.rule.name, catalogue_for(plan, site)

    def draft_of(site: Site) -> _Draft:
        changes = decide(plan, site, catalogue, prune=prune)
        copies = use_slim_targets(changes, site, catalogue, tree, prune=prune) if tree else {}
        return _Draft(site, catalogue, changes, place(changes, site, catalogue), copies)

    def redraft(splices: list[edit.Splice]) -> _Draft:
        return draft_of(find_site(edit.apply(draft.site.build, splices), name))

    first = draft = draft_of(site)
    _require_editable(draft)
    while unplaced := len(draft.placement.unplaced):
        attempts = (redraft([splice]) for splice in _new_lists(draft.site))
        draft = min(attempts, key=lambda each: len(each.placement.unplaced), default=draft)
        if len(draft.placement.unplaced) >= unplaced:
            raise _no_list(first)
    # Edits add and remove whole lines, so first give each item of an affected list its own line.
    while layout := _layout(draft):
        draft = redraft(layout)
    return _patch(draft, original, tuple(dict.fromkeys(_notes(plan, first))))


def _patch(draft: _Draft, original: BuildFile, notes: tuple[str, ...]) -> Patch:
    site, changes, destinations = draft.site, draft.changes, draft.placement.destinations
    splices = edit.insertions(site, destinations, draft.leaving)
    splices += {edit.removal(site.build, entry) for entry in draft.leaving}
    files = [FileChange(path, path.read_bytes(), copy.data) for path, copy in draft.copies.items()]
    files.append(FileChange(original.path, original.data, edit.apply(site.build, splices).data))
    holders = [dep_list for _, dep_list in destinations] or site.lists
    return Patch(
        tuple(change for change in files if change.before != change.after),
        holders[0].rule.name if holders else site.rule.name,
        tuple(dep.label for dep in changes.add),
        tuple(dict.fromkeys(entry.label for entry in changes.remove)),
        tuple(changes.gaps),
        notes,
        _registering(changes),
    )


def _registering(changes: Changes) -> tuple[str, ...]:
    variant = min(changes.variants.checked, key=_oddness)
    catalogue = variant.catalogue
    kept = (entry.label for entry in changes.remaining(variant))
    registering = (label for label in kept if catalogue.compiled(label) or is_kernel_label(label))
    return tuple(dict.fromkeys([*registering, *changes.added_to(variant)]))


def _oddness(variant: Variant) -> tuple[bool, int]:
    """Whether a configuration is for another system than Linux, and how many conditions it has."""
    needs = [arm.needs for arm in variant.configuration.arms if arm.needs != ALWAYS]
    facts = (fact for condition in needs for way in condition for fact in way)
    return any(setting == "os" and value != "linux" for setting, value in facts), len(needs)


def _notes(plan: Plan, draft: _Draft) -> Iterator[str]:
    site, changes = draft.site, draft.changes
    yield from notes_on_deps(site, draft.catalogue)
    yield from notes_on_variants(plan, site, changes.variants)
    for variant in changes.variants.checked:
        yield from (fault.message for fault in review.faults(plan, variant) if not fault.is_fixable)
    yield from changes.notes
    if changes.add and not site.repository and not site.shows_tensorflow:
        yield (
            "nothing shows which repository holds TensorFlow, so the labels start with "
            "//tensorflow. If it is an external one, add its @name to them."
        )


def _checkout(plan: Plan, file: BuildFile) -> Path:
    if tree := plan.index.tree or find_checkout(file.path.parent):
        return tree
    raise InputError(
        f"{file.path}: --slim adds targets to the TensorFlow checkout, and none was found",
        "Give the checkout with --tf.",
    )


def _require_editable(draft: _Draft) -> None:
    """Raise an error if some part of the patch cannot be applied safely."""
    changes = draft.changes
    needed_by = [variant for variants in changes.needed_by.values() for variant in variants]
    if generated := generated_lists(needed_by):
        raise InputError(
            f"{generated[0]}: this generated list of kernels is out of date",
            "Generate it again: a dep added beside it would then be there twice. It lacks:\n"
            + _to_paste(draft.site, changes.add),
        )
    for entry in changes.replacements:
        if entry.keep:
            why = "is marked # keep"
        elif entry.holder is None:
            why = "is not in a plain list of this file"
        elif custom := draft.catalogue.claim(entry).custom:
            why = f"also provides {', '.join(sorted(custom))}"
        else:
            continue
        problem = f"{entry.written} must go, or kernels would register twice, but it {why}"
        raise _refusal(draft, entry.where, problem)


def _new_lists(site: Site) -> Iterator[edit.Splice]:
    """Edits that each add an empty list to the rule, either unconditionally or in a select."""
    build, rule = site.build, site.rule
    own = site.deps.by_rule[site.deps.root]
    # An expression that cannot be read may hold the very labels that would be added.
    if rule.kind == "alias" or any(not e.label and e.owner.attribute == "deps" for e in own):
        return
    value = rule.value("deps")
    if value is None:
        yield edit.add_empty_deps(build, rule, "[]")
    elif value.type == "none":
        return
    else:
        yield edit.Splice(value.end_byte, value.end_byte, b" + []")
    indent = build.indent(rule.arguments["deps" if value else "name"].start_byte)
    for choice in dict.fromkeys(each._replace(arms=()) for each in site.deps.choices.values()):
        for text in edit.empty_copies(site, choice, indent):
            if value:
                yield edit.Splice(value.end_byte, value.end_byte, f" + {text}".encode())
            else:
                yield edit.add_empty_deps(build, rule, text)


def _layout(draft: _Draft) -> list[edit.Splice]:
    build = draft.site.build
    lists = [dep_list for _, dep_list in draft.placement.destinations]
    lists += [entry.holder for entry in draft.leaving if entry.holder]
    nodes = {each.node.id: each.node for each in lists}.values()
    return [edit.spread(build, node) for node in nodes if not edit.is_one_per_line(build, node)]


def _no_list(draft: _Draft) -> InputError:
    site = draft.site
    problem = "there is no list to add deps to"
    if site.lists:
        label = draft.placement.unplaced[0].label
        problem = f"no list can take {label} without repeating it or breaking another build"
    return _refusal(draft, site.build.where(site.anchor), problem)


def _refusal(draft: _Draft, where: str, problem: str) -> InputError:
    return InputError(
        f"{where}: the deps of {draft.site.rule.name} cannot be edited safely: {problem}",
        "Paste these into them by hand:\n" + _to_paste(draft.site, draft.changes.add),
    )


def _to_paste(site: Site, deps: list[Dep]) -> str:
    return "\n".join(edit.line_for(site, dep) for dep in deps)
