"""The arms of selects, and which of them one build can take together."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

DEFAULT = "//conditions:default"

Facts = frozenset[tuple[str, str]]
"""Settings and their values, such as `("os", "android")`. A build has one value for each."""
Condition = tuple[Facts, ...]
"""It holds in a build that has all the facts of any one item."""

ALWAYS: Condition = (frozenset(),)
CUDA = ("cuda", "on")


class Arm(NamedTuple):
    """One branch of a `select`, or of a macro such as `if_cuda`."""

    choice: int
    """Identifies the `select`."""
    condition: str
    """As a message names it."""
    needs: Condition = ALWAYS
    unless: Condition = ()
    """The conditions of the other arms."""


class Choice(NamedTuple):
    """A `select`, or a macro that makes one. The last arm is taken when no other is."""

    arms: tuple[Arm, ...]
    has_default: bool = True
    """Without one, a build that takes the last arm fails."""
    keys: tuple[str, ...] = ()
    """The labels with which another `select` would make the same choice."""
    helper: str = ""
    """The macro, if the BUILD file itself calls it."""


class Assumption(NamedTuple):
    """What is known of a build: facts that it has, and sets of facts that it does not have."""

    facts: Facts = frozenset()
    denied: frozenset[Facts] = frozenset()


def arms_of(choice: int, conditions: Sequence[tuple[str, Condition]]) -> tuple[Arm, ...]:
    """An arm for each named condition, then the default."""
    every = tuple(facts for _, condition in conditions for facts in condition)
    default = DEFAULT if not conditions else "not " + " or ".join(name for name, _ in conditions)
    return (
        *(
            Arm(choice, name, condition, tuple(facts for facts in every if facts not in condition))
            for name, condition in conditions
        ),
        Arm(choice, default, ALWAYS, every),
    )


def assume(known: Iterable[Assumption], arms: Iterable[Arm]) -> frozenset[Assumption]:
    """The ways in which a build can also take some arms. Empty if it cannot."""
    ways = frozenset(known)
    for arm in arms:
        # Of two conditions that hold, Bazel takes the one that asks for more.
        candidates = (
            Assumption(way.facts | facts, way.denied.union(f for f in arm.unless if not f <= facts))
            for way in ways
            for facts in arm.needs
        )
        ways = frozenset(filter(_is_possible, candidates))
    return ways


def _is_possible(way: Assumption) -> bool:
    return len(dict(way.facts)) == len(way.facts) and not any(f <= way.facts for f in way.denied)
