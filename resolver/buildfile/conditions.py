"""The arms (branches) of `select` calls, and which of them can be active in the same build."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

DEFAULT = "//conditions:default"

Facts = frozenset[tuple[str, str]]
"""Settings and their values, such as `("os", "android")`. A build has one value for each."""
Condition = tuple[Facts, ...]
"""A list of alternatives. The condition holds if a build has all the facts of any one of them."""

ALWAYS: Condition = (frozenset(),)
CUDA = ("cuda", "on")


class Arm(NamedTuple):
    """One branch of a `select`, or of a macro such as `if_cuda`."""

    choice: int
    """Identifies the `select`."""
    condition: str
    """The condition's name, for messages."""
    needs: Condition = ALWAYS
    unless: Condition = ()
    """The conditions of the other arms."""


class Choice(NamedTuple):
    """A `select`, or a macro that makes one. The last arm is taken when no other is."""

    arms: tuple[Arm, ...]
    has_default: bool = True
    """If there is no default, a build that matches none of the conditions fails."""
    keys: tuple[str, ...] = ()
    """The condition labels, with which an equivalent `select` can be written."""
    helper: str = ""
    """The macro's name, if the BUILD file calls it directly."""


class Assumption(NamedTuple):
    """The facts that a build is assumed to have, and the sets of facts that it must not have."""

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
    """Extend each assumption with the given arms. The result is empty if they contradict all."""
    ways = frozenset(known)
    for arm in arms:
        # When two conditions match, Bazel takes the more specific one.
        candidates = (
            Assumption(way.facts | facts, way.denied.union(f for f in arm.unless if not f <= facts))
            for way in ways
            for facts in arm.needs
        )
        ways = frozenset(filter(_is_possible, candidates))
    return ways


def _is_possible(way: Assumption) -> bool:
    return len(dict(way.facts)) == len(way.facts) and not any(f <= way.facts for f in way.denied)
