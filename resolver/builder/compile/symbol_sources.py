"""Finding the files that kernels need but that register nothing.

A target's deps say which files may be needed, and only the linker knows which are. So each symbol
that a trial link leaves undefined is answered with the likeliest file. A wrong guess costs a
compilation and nothing else: the linker drops it, and asks again.
"""

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache

from resolver.builder.compile.selection_header import cast_header, dispatches_on_types
from resolver.builder.compile.symbols import Symbol
from resolver.builder.compile.units import Select, Unit, all_types
from resolver.index.tree.conditions import ON_CPU, compiled_part
from resolver.index.tree.sources import Sources
from resolver.plan import Provision

_GUESSES_PER_SYMBOL = 4
_COMPILED = (".cc", ".cpp")


class SymbolSources:
    """Guesses which source file defines each undefined symbol."""

    def __init__(
        self,
        sources: Sources,
        candidates: Mapping[str, str],
        provisions: Iterable[Provision],
        select: Select,
        families: Iterable[tuple[str, ...]] = (),
    ) -> None:
        """`candidates` gives the target of each file that may be compiled.

        The files of a family are compiled together and whole, so that all models share the object.
        """
        self._families = {source: family for family in families for source in family}
        self._sources = sources
        self._candidates = {
            path: target
            for path, target in sorted(candidates.items())
            if path.endswith(_COMPILED) and not path.endswith(".cu.cc")
        }
        self._provisions = list(provisions)
        self._select = select
        self._guesses: dict[Symbol, int] = {}
        self._evidence: dict[tuple[str, ...], dict[str, int]] = {}
        self._host_code = cache(lambda path: compiled_part(sources.text(path), ON_CPU))

    def add_units(self, units: dict[str, Unit], symbols: Iterable[Symbol]) -> list[Symbol]:
        """Change `units` so that they may define `symbols`. Returns those that no file defines."""
        before = dict(units)
        undefinable = []
        for symbol in symbols:
            self._guesses[symbol] = self._guesses.get(symbol, 0) + 1
            options = (self._unit_for(symbol, source, before) for source in self._likeliest(symbol))
            unit = next(filter(None, options), None)
            if unit is None or self._guesses[symbol] > _GUESSES_PER_SYMBOL:
                undefinable.append(symbol)
                continue
            if (other := units.get(unit.source)) and other.types and unit.types:
                unit = replace(unit, types=unit.types | other.types)
            units[unit.source] = unit
        return undefinable

    def _unit_for(self, symbol: Symbol, source: str, units: Mapping[str, Unit]) -> Unit | None:
        """`source`, compiled so as to define `symbol`. None if that was already tried."""
        if any(source in unit.merged for unit in units.values()):
            return None
        # A function that is no template may dispatch at run time on any dtype of the models.
        types = symbol.types or all_types(self._provisions)
        if unit := units.get(source):
            if unit.types is None or not dispatches_on_types(self._sources, source):
                return None
            return None if types <= unit.types else replace(unit, types=unit.types | types)
        unit = Unit(source, self._candidates[source], helper=True)
        if family := self._families.get(source):
            return replace(unit, source=family[0], merged=family[1:])
        # Kernels that register through the C API name all their dtypes to it, needed or not.
        if self._select is not Select.TYPES or symbol.is_c:
            return unit
        if cast_header(self._sources, source):
            return self._casts(unit, units)
        return replace(unit, types=types)

    def _casts(self, unit: Unit, units: Mapping[str, Unit]) -> Unit:
        """One unit for all the files of casts, which are nearly empty once trimmed."""
        family = [
            path
            for path, target in self._candidates.items()
            if target == unit.target and path not in units and cast_header(self._sources, path)
        ]
        # Quantized dtypes are cast as the integers that they wrap.
        pairs = frozenset(
            (str(source).replace("DT_Q", "DT_"), str(result).replace("DT_Q", "DT_"))
            for need in (provision.need for provision in self._provisions)
            if (source := need.types.get("SrcT")) and (result := need.types.get("DstT"))
        )
        return replace(unit, source=family[0], merged=tuple(family[1:]), casts=pairs or None)

    def _likeliest(self, symbol: Symbol) -> list[str]:
        """The files that seem to define a symbol, or whose headers do, then those that name it."""
        # The instantiations of one template are many, and the same search serves them all.
        search = (symbol.namespace, *symbol.names, symbol.definition.pattern)
        if search not in self._evidence:
            self._evidence[search] = dict(self._evidence_for(symbol))
        ranked = (
            (evidence == 2, _variant(source, symbol), evidence, -_likeness(source, symbol), source)
            for source, evidence in self._evidence[search].items()
        )
        return [source for *_, source in sorted(ranked)]

    def _evidence_for(self, symbol: Symbol) -> Iterator[tuple[str, int]]:
        """The files that may define a symbol. A lower number means stronger evidence."""
        in_header = cache(lambda header: self._defines(header, symbol))
        is_tensorflows = symbol.namespace in ("tensorflow", "tsl")
        names = [name.lstrip("~") for name in symbol.names]
        for source in self._candidates:
            if self._defines(source, symbol):
                yield source, 0
            elif any(map(in_header, self._sources.includes(source).values())):
                yield source, 1
            elif is_tensorflows and all(name in self._sources.text(source) for name in names):
                yield source, 2

    def _defines(self, path: str, symbol: Symbol) -> bool:
        return symbol.appears_in(self._sources.text(path)) and bool(
            symbol.definition.search(self._host_code(path))
        )


def _words(source: str) -> list[str]:
    return posixpath.splitext(posixpath.basename(source))[0].split("_")


def _variant(source: str, symbol: Symbol) -> int:
    """Files such as `tile_functor_cpu_float.cc` end in the template argument that they serve."""
    arguments = symbol.arguments
    last = _words(source)[-1].replace("tstring", "string")
    return arguments.index(last) if last in arguments else len(arguments)


def _likeness(source: str, symbol: Symbol) -> int:
    """How many letters of a file's name recur in the symbol's."""
    name = "".join(symbol.names).lower()
    return sum(len(word) for word in _words(source) if len(word) > 3 and word in name)
