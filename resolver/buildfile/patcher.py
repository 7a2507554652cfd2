"""From a plan and a BUILD file to a patch."""

from pathlib import Path

from resolver.buildfile import edit, review
from resolver.buildfile.changes import Changes, decide
from resolver.buildfile.coverage import Catalogue, Coverage
from resolver.buildfile.locate import Site, find_site
from resolver.buildfile.patch import FileChange, Patch
from resolver.buildfile.slim import slim_down
from resolver.buildfile.source import BuildFile
from resolver.errors import InputError
from resolver.plan import Plan
from resolver.selection import find_checkout
from resolver.system.files import StrPath
from resolver.text.rendering import render


def make_patch(
    plan: Plan, build: StrPath, *, rule: str | None = None, prune: bool = False, slim: bool = False
) -> Patch:
    """The change that makes a BUILD file cover a plan. Nothing is written."""
    original = file = BuildFile.read(build)
    catalogue = Catalogue(plan.index)
    tree = _checkout(plan, file) if slim else None
    while True:
        site = find_site(file, rule, plan.needs.device)
        changes = decide(plan, site, catalogue, prune=prune)
        copies = slim_down(changes, site, catalogue, tree, prune=prune) if tree else {}
        # Edits are whole lines, so a list that shares its lines is laid out first.
        if not (layout := _layout(site, changes)):
            break
        file = edit.apply(file, layout)
    splices = edit.insertions(site, changes.add, changes.remove)
    splices += {edit.removal(file, entry) for entry in changes.remove}
    files = [FileChange(path, path.read_bytes(), copy.data) for path, copy in copies.items()]
    files.append(FileChange(file.path, original.data, edit.apply(file, splices).data))
    return Patch(
        tuple(change for change in files if change.before != change.after),
        site.rule.name,
        tuple(dep.label for dep in changes.add),
        tuple(entry.label for entry in changes.remove),
        tuple(review.open_gaps(plan, Coverage(catalogue, site.entries))),
        (*review.remarks(site, catalogue), *changes.notes),
    )


def _checkout(plan: Plan, file: BuildFile) -> Path:
    if tree := plan.index.tree or find_checkout(file.path.parent):
        return tree
    raise InputError(
        f"{file.path}: --slim adds targets to the TensorFlow checkout, and none was found",
        "Give the checkout with --tf.",
    )


def _layout(site: Site, changes: Changes) -> list[edit.Splice]:
    """What must happen before lines can be added and removed. Refuses what cannot be done."""
    build = site.build
    if changes.add and not site.lists:
        if site.rule.value("deps") is None and "**" not in str(site.rule.call.text):
            return [edit.add_empty_deps(build, site.rule)]
        raise _refusal(site, changes, build.where(site.anchor), "there is no list to add deps to")
    lists = [edit.home_of(site, dep) for dep in changes.add]
    for entry in changes.remove:
        if entry.holder is None or entry.keep:
            why = "is marked # keep" if entry.keep else "is not in a plain list"
            problem = f"{entry.written} must go, or kernels would register twice, but it {why}"
            where = build.where(entry.node if entry.holder else site.anchor)
            raise _refusal(site, changes, where, problem)
        lists.append(entry.holder)
    nodes = {each.node.id: each.node for each in lists}.values()
    return [edit.spread(build, node) for node in nodes if not edit.is_one_per_line(build, node)]


def _refusal(site: Site, changes: Changes, where: str, problem: str) -> InputError:
    return InputError(
        f"{where}: the deps of {site.rule.name} cannot be edited safely: {problem}",
        "Paste these into them by hand:\n" + render("deps.bzl.j2", deps=changes.add).rstrip(),
    )
