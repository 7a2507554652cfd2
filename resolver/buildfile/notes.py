"""Notes that tell the user what was assumed, skipped or could not be read."""

from collections.abc import Iterator, Sequence

from resolver.bazel.syntax import string_value
from resolver.buildfile.absence import Absence
from resolver.buildfile.configurations import MAX_CONFIGURATIONS
from resolver.buildfile.conflicts import registers_twice, stock_targets
from resolver.buildfile.coverage import SESSION, Catalogue
from resolver.buildfile.entries import Entry
from resolver.buildfile.heuristics import is_kernel_label
from resolver.buildfile.locate import Site
from resolver.buildfile.variants import Variant, Variants, is_for_tflite, names_of
from resolver.plan import Plan


def notes_on_deps(site: Site, catalogue: Catalogue) -> Iterator[str]:
    """Notes about individual deps and expressions."""
    for entry in site.deps.entries:
        if not entry.label:
            yield f"{entry.where}: the deps that `{entry.written}` gives are not counted."
        elif catalogue.absence and catalogue.is_absent(entry.label):
            yield _on_absent_label(entry, catalogue, catalogue.absence)
        elif not catalogue.knows(entry.label):
            yield from _on_unknown_label(entry, catalogue)
    if catalogue.absence:
        for key in catalogue.absence.select_keys(site.build):
            yield (
                f"{site.build.where(key)}: {catalogue.absence.tree} has no {string_value(key)}, so "
                "Bazel refuses this select there. Remove that arm, or use the fork that has it."
            )
    if site.open_choices:
        yield (
            f"the selects of {site.rule.name} make over {MAX_CONFIGURATIONS} configurations, so "
            f"the deps in the arms of {len(site.open_choices)} of them are not counted."
        )
    for configuration in site.configurations:
        for first, second in configuration.repeats if configuration.is_unlikely else ():
            conditions = " and ".join(e.arms[-1].condition for e in (first, second) if e.arms)
            yield f"{conditions} share a label, which Bazel refuses, so each is checked alone."


def notes_on_variants(plan: Plan, site: Site, variants: Variants) -> Iterator[str]:
    """Notes about whole configurations."""
    if names := names_of(each for each in variants.skipped if not each.links_lite):
        yield f"left alone, since they link no session and no kernels: {'; '.join(names)}."
    for variant in variants.checked:
        if not variant.sessions and not is_for_tflite(plan):
            yield from _on_unseen_session(variant)
        if variant.mobile and (dtype_note := variant.mobile.dtype_note(plan.provisions)):
            yield dtype_note
        if variant.mobile and variant.takes_kernel_targets:
            yield (
                f"kernel targets bring TensorFlow's desktop core, beside {variant.mobile.label}; "
                f"{variant.mobile.whole} has kernels of its own."
            )
    yield from _on_double_registrations(variants.checked)


def notes_on_missing_ops(variants: Sequence[Variant]) -> Iterator[str]:
    """Notes on where else the kernels of the failing configurations might be."""
    own = [e for v in variants for e in v.unreadable if e.label and e.file is v.site.build]
    if unread := _written(own):
        yield f"these deps cannot be read here, so any kernels in them are not counted: {unread}."
    for path in generated_lists(variants):
        yield f"{path} is generated, and is out of date: generate it again."


def generated_lists(variants: Sequence[Variant]) -> list[str]:
    """The generated .bzl files from which some configurations get their kernels."""
    files = (entry.file for variant in variants for entry in variant.kernels)
    return sorted({str(f.path) for f in files if f.path.suffix == ".bzl" and f.is_generated})


def _on_absent_label(entry: Entry, catalogue: Catalogue, absence: Absence) -> str:
    stock = ", ".join(stock_targets(entry, catalogue))
    step = f"Put {stock} in its place" if stock else "Remove it"
    return (
        f"{entry.where}: {absence.tree} has no {entry.written}, so Bazel refuses this dep there. "
        f"{step}, or use the fork that has it."
    )


def _on_unknown_label(entry: Entry, catalogue: Catalogue) -> Iterator[str]:
    index = catalogue.index
    unknown = f"{entry.written} is not in the index of TensorFlow {index.release.version}"
    claim = catalogue.claim(entry)
    if trusted := sorted(claim.stock | claim.custom):
        yield f"{unknown}; it is trusted for the ops in its comment: {', '.join(trusted)}."
    elif is_kernel_label(entry.label) and not entry.is_followed:
        yield (
            f"{unknown}, so it is left as it is and not counted. If it registers an op that "
            "another dep does too, that op fails at run time. Give --tf its checkout, or list its "
            "ops, and nothing else, in a trailing comment."
        )
    if ignored := sorted(filter(index.op, entry.commented_ops - claim.stock)):
        yield f"the comment on {entry.written} is no evidence of kernels for {', '.join(ignored)}."


def _on_unseen_session(variant: Variant) -> Iterator[str]:
    name = variant.site.rule.name
    if variant.unreadable:
        yield (
            f"{name} links no session that can be seen here. It needs {SESSION}, unless one of "
            f"these holds it: {_written(variant.unreadable)}."
        )
    elif variant.site.is_bundle:
        yield f"{name} links no session: whatever runs the models needs {SESSION} too."


def _on_double_registrations(variants: Sequence[Variant]) -> Iterator[str]:
    for kernels in dict.fromkeys(tuple(variant.kernels) for variant in variants):
        catalogue = variants[0].catalogue
        for entry in (each for each in kernels if catalogue.index.target(each.label) is None):
            for other in kernels:
                if registers_twice(entry, other.label, catalogue):
                    yield (
                        f"{entry.written} and {other.written} register the same kernels, which "
                        "then fail at run time. Remove one."
                    )
                    break


def _written(entries: Sequence[Entry]) -> str:
    names = list(dict.fromkeys(entry.written for entry in entries))
    return ", ".join(names[:5]) + f" and {len(names) - 5} more" * (len(names) > 5)
