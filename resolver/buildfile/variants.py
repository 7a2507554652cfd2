"""Decide which of a rule's configurations must be able to run the models."""

import posixpath
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from resolver.bazel import labels
from resolver.bazel.syntax import operands, string_value
from resolver.buildfile.absence import Absence
from resolver.buildfile.configurations import Configuration
from resolver.buildfile.coverage import Catalogue, Coverage, is_mobile
from resolver.buildfile.deps import DepsReader, prebuilt_tensorflow
from resolver.buildfile.entries import Entry
from resolver.buildfile.heuristics import (
    count_labels,
    is_kernel_label,
    is_lite,
    is_lite_condition,
    links_tensorflow,
)
from resolver.buildfile.locate import Site
from resolver.buildfile.mobile import MobileRuntime
from resolver.buildfile.packages import Packages
from resolver.errors import InputError
from resolver.index import Index, Target
from resolver.plan import Plan
from resolver.plan.selection import find_checkout


@dataclass(eq=False)
class Variant:
    """A configuration whose deps have been looked up in the index."""

    configuration: Configuration
    catalogue: Catalogue
    site: Site

    @cached_property
    def entries(self) -> list[Entry]:
        return [entry for entry in self.configuration.entries if entry.label]

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage(self.catalogue, self.entries)

    @cached_property
    def sessions(self) -> list[Entry]:
        return [entry for entry in self.entries if self.catalogue.has_session(entry.label)]

    @cached_property
    def kernels(self) -> list[Entry]:
        return [entry for entry in self.entries if self.catalogue.has_kernels(entry.label)]

    @cached_property
    def mobile(self) -> MobileRuntime | None:
        runtimes = (entry.label for entry in self.sessions if is_mobile(entry.label))
        label = min(runtimes, key=len, default="")
        return MobileRuntime(label, self.catalogue, self.site.build.workspace) if label else None

    @property
    def takes_kernel_targets(self) -> bool:
        """False with a mobile runtime, unless it is `_lite` and already has kernel targets."""
        if self.mobile is None:
            return True
        is_bare = self.mobile.label != self.mobile.whole
        return is_bare and any(not is_mobile(entry.label) for entry in self.kernels)

    @cached_property
    def unreadable(self) -> list[Entry]:
        """The deps whose contents are unknown, and which might therefore link anything."""
        return [
            entry
            for entry in self.configuration.possible_entries
            if not (entry.is_transparent or is_kernel_label(entry.label) or is_lite(entry.label))
            and not self.catalogue.knows(entry.label)
            and not self.catalogue.is_below_tensorflow(entry.label)
        ]

    @cached_property
    def links_lite(self) -> bool:
        """Whether it links TFLite, or takes an arm named after TFLite with no TensorFlow deps."""
        used = {arm for entry in (*self.sessions, *self.kernels) for arm in entry.arms}
        bare = (arm.condition for arm in self.configuration.arms if arm not in used)
        return bool(self._lite_entries) or any(map(is_lite_condition, bare))

    @property
    def is_for_lite(self) -> bool:
        """Whether TFLite runs the model, even if a shared list adds a session or kernels."""
        places = {(entry.owner.rule, entry.arms) for entry in self._lite_entries}
        has_own_session = any((entry.owner.rule, entry.arms) in places for entry in self.sessions)
        return self.links_lite and not has_own_session and not (self.sessions and self.kernels)

    @cached_property
    def _lite_entries(self) -> list[Entry]:
        return [entry for entry in self.entries if is_lite(entry.label)]


@dataclass(frozen=True)
class Variants:
    checked: list[Variant]
    """The configurations that must each cover the models."""
    skipped: list[Variant]
    """The configurations that have no session, or that use TFLite. They get no kernels."""
    without_gpu: list[Variant]
    """The configurations without CUDA, if the plan is for a GPU. New kernels are optional there."""

    @property
    def all(self) -> list[Variant]:
        return [*self.checked, *self.skipped, *self.without_gpu]


def catalogue_for(plan: Plan, site: Site) -> Catalogue:
    ops = plan.needs.op_names
    if tree := plan.index.tree or find_checkout(site.build.path.parent):
        fork = partial(fork_target, tree=tree, index=plan.index, packages=site.packages)
        return Catalogue(plan.index, ops, fork, Absence(tree, site.packages))
    return Catalogue(plan.index, ops)


def fork_target(label: str, tree: Path, index: Index, packages: Packages) -> Target | None:
    """Read a kernel target that the index lacks. None if it has files that the index lacks."""
    folder = labels.package_of(label)[2:]
    file = packages.build_file(tree / folder) if is_kernel_label(label) else None
    rule = file.rules.get(labels.name_of(label)) if file else None
    if file is None or rule is None:
        return None
    listed = rule.value("srcs")
    names = [string_value(item) for item in operands(listed)]
    if rule.value("prefix") or (listed and listed.type != "list") or None in names:
        return None
    sources = [posixpath.join(folder, name) for name in names if name]
    originals = filter(None, (index.target(o) for source in sources for o in index.owners(source)))
    stock = {source for target in originals for source in target.srcs}
    # An index of this checkout has read every file. A bundled index knows only the stock files.
    if not index.tree and any(not s.endswith(".h") and s not in stock for s in sources):
        return None
    entries = DepsReader(file).own(rule)
    deps = tuple(entry.label for entry in entries if entry.label and not entry.arms)
    return Target(label, rule.kind, tuple(sources), deps=deps)


def is_for_tflite(plan: Plan) -> bool:
    return {model.format for model in plan.needs.models} == {"tflite"}


def names_of(variants: Iterable[Variant]) -> tuple[str, ...]:
    """The names of up to four configurations, the simplest first."""
    names = sorted(
        {each.configuration.name for each in variants},
        key=lambda name: (name.count(" and "), name != "default", name),
    )
    return (*names[:4], *[f"{len(names) - 4} more"] * (len(names) > 4))


def classify_variants(plan: Plan, site: Site, catalogue: Catalogue) -> Variants:
    likely = [each for each in site.configurations if not each.is_unlikely]
    every = [Variant(each, catalogue, site) for each in likely or site.configurations]
    lite = [each for each in every if each.links_lite]
    running = (
        _with_flex(plan, site, lite) if lite and is_for_tflite(plan) else _running(site, every)
    )
    _refuse_prebuilt(site, running)
    on_gpu = [each for each in running if each.configuration.has_cuda]
    checked = on_gpu if plan.needs.device == "GPU" and on_gpu else running
    return Variants(checked, _except(every, running), _except(running, checked))


def _refuse_prebuilt(site: Site, running: list[Variant]) -> None:
    """Reject a prebuilt TensorFlow: its kernels are unknown, and a dep would link a second copy."""
    if any(each.sessions or each.kernels for each in running):
        return
    linked = (entry.prebuilt for each in running for entry in each.entries)
    if name := prebuilt_tensorflow(site.rule) or max(linked, default=""):
        raise InputError(
            f"{site.build.where(site.rule.call)}: {site.rule.name} gets TensorFlow from the "
            f"prebuilt {name}, so its deps do not say which kernels it has",
            "Check that library directly, with `resolver check MODEL --library LIB`. "
            "`resolver build MODEL` makes a libtensorflow for the model.",
        )


def _running(site: Site, every: list[Variant]) -> list[Variant]:
    """The variants with a session or kernels, or else those most likely to use TensorFlow."""
    candidates = [each for each in every if not each.is_for_lite]
    if not candidates:
        candidates = [each for each in every if links_tensorflow(each.entries)]
    if not candidates:
        raise InputError(
            f"{site.build.where(site.rule.call)}: {site.rule.name} links only TensorFlow Lite, "
            "which cannot run a TensorFlow graph",
            "Give the .tflite model, or the rule that links TensorFlow, with --rule.",
        )
    running = [each for each in candidates if each.sessions or each.kernels]
    if any(not each.configuration.has_cuda for each in running):
        return running
    # A few kernels under `if_cuda` do not make that the only build that runs the models.
    rest = _except(candidates, running)
    best = max(map(_evidence, rest), default=())
    return running + [
        each for each in rest if _evidence(each) == best and (any(best) or not running)
    ]


def _with_flex(plan: Plan, site: Site, lite: list[Variant]) -> list[Variant]:
    """TFLite runs TensorFlow's ops only through its Flex delegate."""
    for variant in lite if plan.provisions or plan.gaps else ():
        if not any("flex" in entry.label for entry in variant.entries):
            raise InputError(
                f"{site.build.where(site.rule.call)}: {site.rule.name} links TensorFlow Lite "
                "without the Flex delegate, which the model's TensorFlow ops need",
                "Add //tensorflow/lite/delegates/flex:delegate to its deps.",
            )
    return lite


def _evidence(variant: Variant) -> tuple[bool, ...]:
    return tuple(map(bool, count_labels(variant.entries)))


def _except(variants: Iterable[Variant], others: Iterable[Variant]) -> list[Variant]:
    excluded = set(others)
    return [each for each in variants if each not in excluded]
