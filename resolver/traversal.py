"""Walking a directed graph, such as Bazel's dependencies or C++ includes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def reachable(starts: Iterable[T], successors: Callable[[T], Iterable[T]]) -> Iterator[T]:
    """Yield `starts` and every node that they lead to, each once, in breadth-first order."""
    queue = list(dict.fromkeys(starts))
    seen = set(queue)
    for node in queue:
        yield node
        for successor in successors(node):
            if successor not in seen:
                seen.add(successor)
                queue.append(successor)
