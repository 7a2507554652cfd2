"""Finding the source file and the Bazel target of an object in a linker map."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from resolver.builder.compile.core_package import PACKAGE, SESSION
from resolver.builder.compile.units import Unit
from resolver.builder.report.items import Group, Item
from resolver.builder.tf_2_14.third_party import PACKAGES
from resolver.index import Index

_OBJECT = re.compile(r"(?:\.pic)?\.o$")
_OUTPUT = re.compile(
    r"(?:.*/)?bazel-out/[^/]+/bin/(?:(?P<package>.*?)/)??"
    r"(?:_objs/(?P<rule>[^/]+)/.*|lib(?P<archive>[^/]+?)(?:\.pic)?\.l?[ao]\(.*\))"
)
_CORE_OBJECTS = f"/{PACKAGE}/objects/"
_THIRD_PARTY = frozenset(package.name for package in PACKAGES)
_RUNTIME_FOLDER = re.compile(rf"(?:.*/)?{PACKAGE}/(?:tree|generated|third_party)/")


class Origins:
    """Bazel names an object after its source, without the folder: the rest has to be looked up."""

    def __init__(self, index: Index, units: Iterable[Unit], times: Mapping[str, float]) -> None:
        self._index = index
        self._units = {unit.object_name: unit for unit in units}
        self._targets = {s: u.target for u in self._units.values() for s in (u.source, *u.merged)}
        self._times = times
        self._owners = {s: rule.label for rule in index.closure([SESSION]) for s in rule.srcs}
        self._compiled = defaultdict(list)
        for source in times:
            self._compiled[_stem(source)].append(source)

    def item(self, origin: str, size: int) -> Item:
        """`origin` is an object, or else the file of the tree that a piece of a batch is from."""
        name = object_name(origin)
        if origin.endswith(".cc"):
            return self._of_tensorflow(origin, self._targets.get(origin, ""), size, origin)
        if unit := self._units.get(name):
            return self._of_tensorflow(unit.source, unit.target, size, unit.source)
        if _CORE_OBJECTS in origin:
            source = _OBJECT.sub(".cc", origin.partition(_CORE_OBJECTS)[2])
            if "/" not in source:
                shared = f"what the files of {source} share, such as templates"
                return Item(Group.CORE, SESSION, shared, size, self._times.get(f"batches/{source}"))
            return self._of_tensorflow(source, "", size, source)
        output = _OUTPUT.fullmatch(origin)
        if output is None:
            library = posixpath.basename(origin.partition("(")[0])
            return Item(Group.THIRD_PARTY, library if "(" in origin else "the compiler", name, size)

        package, rule = output["package"] or "", output["rule"] or output["archive"]
        label = re.sub(r"^//external/([^/:]+)/?", r"@\1//", f"//{package}:{rule}")
        stem = _OBJECT.sub("", name)
        known = self._index.target(label)
        found = [source for source in (known.srcs if known else ()) if _stem(source) == stem]
        found = [source for source in found if not source.endswith(".h")]
        found += sorted(
            (source for source in self._compiled[stem] if f"/{package}/" in f"/{source}"),
            key=lambda source: f"/{rule}/" not in source,
        )
        compiled = found[0] if found else name
        source = _RUNTIME_FOLDER.sub("", compiled)
        if known:
            return self._of_tensorflow(source, label, size, compiled)
        if package.startswith(f"{PACKAGE}/third_party/"):
            group = Group.THIRD_PARTY
        elif package == PACKAGE:
            group = Group.THIRD_PARTY if rule.partition("_")[0] in _THIRD_PARTY else Group.CORE
        else:
            group = Group.THIRD_PARTY if label.startswith("@") else Group.CLIENT
        return Item(group, label, source, size, self._times.get(compiled))

    def _of_tensorflow(self, source: str, target: str, size: int, compiled: str) -> Item:
        folder = posixpath.dirname(source)
        if "kernels" in folder.split("/"):
            group = Group.KERNELS
        else:
            group = Group.OPS if self._index.ops_in(source) else Group.CORE
        if group is Group.CORE:
            target = self._owners.get(source, target)
        return Item(group, target or f"//{folder}", source, size, self._times.get(compiled))


def object_name(origin: str) -> str:
    """The file name of an object, which may be given as `archive(member)`."""
    return posixpath.basename(origin.removesuffix(")").rpartition("(")[2])


def _stem(source: str) -> str:
    return posixpath.splitext(posixpath.basename(source))[0]
