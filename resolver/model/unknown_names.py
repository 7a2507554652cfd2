"""Reports a tag, signature or node in a workload that no model has, and suggests alternatives."""

from collections.abc import Iterable, Sequence

from resolver.errors import InputError
from resolver.model.graph import Graph, node_name
from resolver.model.workload import Workload

_MAX_LISTED = 12


class NameCheck:
    """Tracks the workload's names that no model has had so far, and candidates to suggest."""

    def __init__(self, workload: Workload) -> None:
        self._unfound = workload
        self._paths: list[str] = []
        self._tag_sets: list[str] = []
        self._signatures: list[str] = []
        self._nodes: list[str] = []
        self._tensors_by_key: dict[str, str] = {}

    def add(
        self, path: str, graphs: Sequence[Graph], parts: Sequence[tuple[Graph, Workload]]
    ) -> None:
        """Add a model. `parts` pairs each chosen graph with the workload's names that it has."""
        self._paths.append(path)
        self._tag_sets += [",".join(graph.tags) for graph in graphs if graph.tags]
        for graph, part in parts:
            self._unfound = Workload(
                *(
                    tuple(name for name in asked if name not in found)
                    for asked, found in zip(self._unfound, part, strict=True)
                )
            )
            self._signatures += graph.signatures
            if self._unfound.is_partial:
                self._nodes += (node.name for node in graph.nodes)
                for signature in graph.signatures.values():
                    self._tensors_by_key.update(signature.inputs + signature.outputs)

    def finish(self) -> None:
        """Raise an error for the first name that no model had."""
        lacks = f"{_listed(self._paths)}: {'none has a' if self._paths[1:] else 'has no'}"
        if tags := self._unfound.tags:
            raise InputError(
                f"{lacks} MetaGraph with exactly the tags {','.join(tags)}",
                f"Give --tags one of: {_listed(self._tag_sets, '; ')}."
                if self._tag_sets
                else "Leave --tags out: only a SavedModel or a MetaGraph has tags.",
            )
        for name in self._unfound.signatures:
            raise InputError(
                f"{lacks} signature {name!r}",
                f"Give --signature one of: {_listed(sorted(self._signatures))}."
                if self._signatures
                else "There are no signatures. Name the tensors with --feed and --fetch.",
            )
        for name in (*self._unfound.feeds, *self._unfound.fetches, *self._unfound.keep):
            raise InputError(f"{lacks} node or tensor {name!r}", self._nearest(name))

    def _nearest(self, name: str) -> str:
        import difflib  # Slow to load, and only a mistake needs it.

        if tensor := self._tensors_by_key.get(name):
            return f"That is a signature's key for the tensor {tensor}. Give that, or --signature."
        node = node_name(name)
        close = [each for each in self._nodes if each.lower().endswith("/" + node.lower())]
        if close := close or difflib.get_close_matches(node, self._nodes):
            return f"Did you mean {_listed(map(repr, close[:3]), ' or ')}?"
        return "Name a node of the graph's top level, as `node` or `node:0`."


def _listed(names: Iterable[str], separator: str = ", ") -> str:
    distinct = list(dict.fromkeys(names))
    more = len(distinct) - _MAX_LISTED
    return separator.join(distinct[:_MAX_LISTED]) + (f" and {more} more" if more > 0 else "")
